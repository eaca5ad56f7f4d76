//! Conversions between `f32` and the 16-bit floats.

use half::{bf16, f16};

/// A 16-bit float, whose arithmetic is done in `f32`.
///
/// The `half` crate's conversions branch, which keeps a loop over them from being vectorised.
pub trait Half {
    fn widen(self) -> f32;
    /// Rounds to nearest, ties to even.
    fn narrow(value: f32) -> Self;
}

impl Half for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
        Self::from_bits(if value.is_nan() { Self::NAN.to_bits() } else { rounded as u16 })
    }
}

#[cfg(target_arch = "nvptx64")]
impl Half for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        crate::arch::nvptx::widen(self)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        crate::arch::nvptx::narrow(value)
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Half for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let (sign, shifted) = (bits >> 15 << 31, (bits & 0x7fff) << 13);
        let magnitude = if shifted >= 31 << 23 {
            shifted | 255 << 23
        } else if shifted < 1 << 23 {
            // A subnormal half is its fraction times 2^-24.
            ((bits & 0x3ff) as i32 as f32 / (1 << 24) as f32).to_bits()
        } else {
            shifted + ((127 - 15) << 23)
        };
        f32::from_bits(sign | magnitude)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let (sign, size) = (value.to_bits() >> 31 << 15, value.abs());
        let bits = size.to_bits();
        let magnitude = if size < 1.0 / 16384.0 {
            // Adding a half leaves the subnormal's fraction, rounded by the hardware, in the low bits.
            (size + 0.5).to_bits() - 0.5f32.to_bits()
        } else {
            (bits.wrapping_add(0xfff + (bits >> 13 & 1)).wrapping_sub((127 - 15) << 23) >> 13).min(0x7c00)
        };
        Self::from_bits(if value.is_nan() { Self::NAN.to_bits() } else { (sign | magnitude) as u16 })
    }
}
