use rayon::ThreadPoolBuilder;

/// The minimum number of rows in a parallel task. Fewer do not repay the scheduling cost.
pub(crate) const MIN_ROWS_PER_TASK: usize = 256;

/// Runs `task` in a new pool of `thread_count` threads (0 for one per core), so that it never
/// queues behind text analysis.
pub fn run_in_thread_pool<T: Send>(thread_count: usize, task: impl FnOnce() -> T + Send) -> T {
    match ThreadPoolBuilder::new().num_threads(thread_count).build() {
        Ok(pool) => pool.install(task),
        Err(_) => task(),
    }
}
