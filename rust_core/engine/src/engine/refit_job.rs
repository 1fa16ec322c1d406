//! A refit on a background thread.

use std::sync::Arc;
use std::thread::JoinHandle;

use textshoal_algorithms::{CancellationToken, run_in_thread_pool};

use crate::error::Result;
use crate::model::{Refit, RefitOutput};

/// Dropping the job cancels it.
pub struct RefitJob {
    thread: Option<JoinHandle<Result<RefitOutput>>>,
    cancellation: CancellationToken,
    /// A forked child inherits the handle without the thread.
    process_id: u32,
}

impl RefitJob {
    pub fn start(refit: Arc<Refit>, thread_count: usize) -> Self {
        let cancellation = CancellationToken::default();
        let token = cancellation.clone();
        let thread = std::thread::Builder::new()
            .spawn(move || run_in_thread_pool(thread_count, || refit.run(&token)));
        Self {
            thread: thread.ok(),
            cancellation,
            process_id: std::process::id(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.process_id == std::process::id()
            && self
                .thread
                .as_ref()
                .is_some_and(|thread| !thread.is_finished())
    }

    /// None if the thread could not be started, or belongs to the parent process.
    pub fn wait_for_output(mut self) -> Option<Result<RefitOutput>> {
        let thread = self
            .thread
            .take_if(|_| self.process_id == std::process::id())?;
        Some(
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    }
}

impl Drop for RefitJob {
    fn drop(&mut self) {
        self.cancellation.cancel();
        // Detaching a thread of another process is undefined.
        std::mem::forget(
            self.thread
                .take_if(|_| self.process_id != std::process::id()),
        );
    }
}
