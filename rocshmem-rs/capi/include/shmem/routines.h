/* Every routine, under the prefix that SHMEM_NAME_ gives it. <shmem.h> and <pshmem.h> each include this once. */

#define SHMEM_DECLARE_(RESULT, N, OP, ...) RESULT SHMEM_NAME_(N##OP)(__VA_ARGS__);
/* A routine, and its form with a context. */
#define SHMEM_CTX_DECLARE_(RESULT, N, OP, ...) \
    SHMEM_DECLARE_(RESULT, N, OP, __VA_ARGS__) SHMEM_DECLARE_(RESULT, _ctx##N, OP, shmem_ctx_t ctx, __VA_ARGS__)

/* Setup, exit and queries. */
void SHMEM_NAME_(_init)(void);
int SHMEM_NAME_(_init_thread)(int requested, int *provided);
void SHMEM_NAME_(_finalize)(void);
__attribute__((__noreturn__)) void SHMEM_NAME_(_global_exit)(int status);
void SHMEM_NAME_(_query_initialized)(int *initialized);
void SHMEM_NAME_(_query_thread)(int *provided);
int SHMEM_NAME_(_my_pe)(void);
int SHMEM_NAME_(_n_pes)(void);
int SHMEM_NAME_(_pe_accessible)(int pe);
int SHMEM_NAME_(_addr_accessible)(const void *addr, int pe);
void *SHMEM_NAME_(_ptr)(const void *dest, int pe);
void *SHMEM_NAME_(_team_ptr)(shmem_team_t team, const void *dest, int pe);
void SHMEM_NAME_(_info_get_version)(int *major, int *minor);
void SHMEM_NAME_(_info_get_name)(char *name);
void SHMEM_NAME_(_pcontrol)(int level, ...);

/* Memory. */
void *SHMEM_NAME_(_malloc)(size_t size);
void *SHMEM_NAME_(_malloc_with_hints)(size_t size, long hints);
void *SHMEM_NAME_(_calloc)(size_t count, size_t size);
void *SHMEM_NAME_(_align)(size_t alignment, size_t size);
void *SHMEM_NAME_(_realloc)(void *ptr, size_t size);
void SHMEM_NAME_(_free)(void *ptr);

/* Teams. */
int SHMEM_NAME_(_team_my_pe)(shmem_team_t team);
int SHMEM_NAME_(_team_n_pes)(shmem_team_t team);
int SHMEM_NAME_(_team_get_config)(shmem_team_t team, long config_mask, shmem_team_config_t *config);
int SHMEM_NAME_(_team_translate_pe)(shmem_team_t src_team, int src_pe, shmem_team_t dest_team);
int SHMEM_NAME_(_team_split_strided)(shmem_team_t parent_team, int start, int stride, int size,
                                     const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team);
int SHMEM_NAME_(_team_split_2d)(shmem_team_t parent_team, int xrange,
                                const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team,
                                const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team);
void SHMEM_NAME_(_team_destroy)(shmem_team_t team);

/* Contexts. */
int SHMEM_NAME_(_ctx_create)(long options, shmem_ctx_t *ctx);
int SHMEM_NAME_(_team_create_ctx)(shmem_team_t team, long options, shmem_ctx_t *ctx);
void SHMEM_NAME_(_ctx_destroy)(shmem_ctx_t ctx);
int SHMEM_NAME_(_ctx_get_team)(shmem_ctx_t ctx, shmem_team_t *team);
void SHMEM_NAME_(_ctx_session_start)(shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config,
                                     long config_mask);
void SHMEM_NAME_(_ctx_session_stop)(shmem_ctx_t ctx);

/* Remote memory access. */
SHMEM_RMA_NAMES_(SHMEM_RMA_, SHMEM_CTX_DECLARE_)
SHMEM_SIZED_COPIES_(SHMEM_CTX_DECLARE_, mem)
SHMEM_SIZED_RMA_(SHMEM_CTX_DECLARE_, 8)
SHMEM_SIZED_RMA_(SHMEM_CTX_DECLARE_, 16)
SHMEM_SIZED_RMA_(SHMEM_CTX_DECLARE_, 32)
SHMEM_SIZED_RMA_(SHMEM_CTX_DECLARE_, 64)
SHMEM_SIZED_RMA_(SHMEM_CTX_DECLARE_, 128)

/* Atomics. */
SHMEM_AMO_NAMES_(SHMEM_AMO_, SHMEM_CTX_DECLARE_)
SHMEM_EXTENDED_NAMES_(SHMEM_EXTENDED_, SHMEM_CTX_DECLARE_)
SHMEM_BITWISE_NAMES_(SHMEM_BITWISE_, SHMEM_CTX_DECLARE_)

/* Signals. */
SHMEM_CTX_DECLARE_(void, , _signal_add, uint64_t *sig_addr, uint64_t signal, int pe)
SHMEM_CTX_DECLARE_(void, , _signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
uint64_t SHMEM_NAME_(_signal_fetch)(const uint64_t *sig_addr);
uint64_t SHMEM_NAME_(_signal_wait_until)(uint64_t *sig_addr, int cmp, uint64_t cmp_value);

/* Waits and tests. */
SHMEM_SYNC_NAMES_(SHMEM_SYNC_, SHMEM_DECLARE_)
SHMEM_SYNC_NAMES_(SHMEM_SYNC_SETS_, SHMEM_DECLARE_)

/* Ordering. */
void SHMEM_NAME_(_fence)(void);
void SHMEM_NAME_(_ctx_fence)(shmem_ctx_t ctx);
void SHMEM_NAME_(_quiet)(void);
void SHMEM_NAME_(_ctx_quiet)(shmem_ctx_t ctx);
SHMEM_CTX_DECLARE_(void, , _pe_quiet, const int *target_pes, size_t npes)

/* Locks. */
void SHMEM_NAME_(_set_lock)(long *lock);
int SHMEM_NAME_(_test_lock)(long *lock);
void SHMEM_NAME_(_clear_lock)(long *lock);

/* Collectives. */
void SHMEM_NAME_(_barrier_all)(void);
void SHMEM_NAME_(_sync_all)(void);
int SHMEM_NAME_(_team_sync)(shmem_team_t team);
int SHMEM_NAME_(_broadcastmem)(shmem_team_t team, SHMEM_COPY_(void), int PE_root);
int SHMEM_NAME_(_collectmem)(shmem_team_t team, SHMEM_COPY_(void));
int SHMEM_NAME_(_fcollectmem)(shmem_team_t team, SHMEM_COPY_(void));
int SHMEM_NAME_(_alltoallmem)(shmem_team_t team, SHMEM_COPY_(void));
int SHMEM_NAME_(_alltoallsmem)(shmem_team_t team, SHMEM_STRIDES_(void), size_t nelems);
SHMEM_RMA_NAMES_(SHMEM_COLLECTIVES_, SHMEM_DECLARE_)
SHMEM_LOGICAL_NAMES_(SHMEM_LOGICAL_, SHMEM_DECLARE_)
SHMEM_RMA_NAMES_(SHMEM_ORDERED_, SHMEM_DECLARE_)
SHMEM_ARITHMETIC_NAMES_(SHMEM_ARITHMETIC_, SHMEM_DECLARE_)

/* Deprecated: atomics and waits under their old names. */
SHMEM_AMO_NAMES_(SHMEM_OLD_AMO_, SHMEM_DECLARE_)
SHMEM_EXTENDED_NAMES_(SHMEM_OLD_EXTENDED_, SHMEM_DECLARE_)
SHMEM_OLD_INTEGERS_(SHMEM_OLD_SYNC_, SHMEM_DECLARE_)
SHMEM_OLD_SYNC_(SHMEM_DECLARE_, , long)

/* Deprecated: collectives of active sets. */
void SHMEM_NAME_(_barrier)(SHMEM_SET_, long *pSync);
void SHMEM_NAME_(_sync)(SHMEM_SET_, long *pSync);
SHMEM_OLD_COLLECTIVES_(SHMEM_DECLARE_, 32)
SHMEM_OLD_COLLECTIVES_(SHMEM_DECLARE_, 64)
SHMEM_OLD_INTEGERS_(SHMEM_OLD_LOGICAL_, SHMEM_DECLARE_)
SHMEM_OLD_INTEGERS_(SHMEM_OLD_ORDERED_, SHMEM_DECLARE_)
SHMEM_REALS_(SHMEM_OLD_ORDERED_, SHMEM_DECLARE_)
SHMEM_OLD_INTEGERS_(SHMEM_OLD_ARITHMETIC_, SHMEM_DECLARE_)
SHMEM_REALS_(SHMEM_OLD_ARITHMETIC_, SHMEM_DECLARE_)
SHMEM_COMPLEX_(SHMEM_OLD_ARITHMETIC_, SHMEM_DECLARE_)
