//! GPU code, as a program carries it.

/// A crate's kernels, compiled for GPUs. [`include_image!`](crate::include_image) makes one.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub(crate) ptx: Option<&'a str>,
    pub(crate) amd: &'a [(&'a str, &'a [u8])],
}

impl<'a> Image<'a> {
    /// No GPU code: the kernels run on `cpu` and `sim` only.
    pub const HOST_ONLY: Self = Self { ptx: None, amd: &[] };

    /// What `rocshmem-build` made of a kernel crate: PTX, and a code object for each AMD architecture, such as `gfx942`.
    ///
    /// # Safety
    /// Each must have been built from the same source, of the crate and of this library, as the program.
    pub const unsafe fn new(ptx: Option<&'a str>, amd: &'a [(&'a str, &'a [u8])]) -> Self {
        Self { ptx, amd }
    }

    /// An image for NVIDIA alone.
    ///
    /// # Safety
    /// As for [`Image::new`].
    pub const unsafe fn from_ptx(ptx: &'a str) -> Self {
        Self { ptx: Some(ptx), amd: &[] }
    }

    /// The AMD architectures that the image has code for.
    pub fn amd_architectures(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.amd.iter().map(|&(name, _)| name)
    }
}

/// The [`Image`] that this package's build script made with `rocshmem_build::kernels`, given the same folder.
///
/// With no such build script, it does not compile:
///
/// ```compile_fail
/// let image = rocshmem::include_image!("kernels");
/// ```
#[macro_export]
macro_rules! include_image {
    ($folder:literal) => {{
        let (ptx, amd) = ::core::include!(::core::env!(
            ::core::concat!("ROCSHMEM_IMAGE_OF_", $folder),
            ::core::concat!("this package's build.rs must call rocshmem_build::kernels(\"", $folder, "\")")
        ));
        // SAFETY: the build script compiles the crate with the program's own lock file, again after each change.
        unsafe { $crate::Image::new(ptx, amd) }
    }};
}
