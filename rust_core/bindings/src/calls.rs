//! Error mapping and signal handling for calls from Python.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use textshoal_algorithms::CancellationToken;
use textshoal_engine::Error;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pyo3::import_exception!(textshoal.errors, FormatVersionError);
pyo3::import_exception!(textshoal.errors, InputError);
pyo3::import_exception!(textshoal.errors, StateError);

pub fn to_python(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Format(_) => StateError::new_err(message),
        Error::UnsupportedVersion { .. } => FormatVersionError::new_err(message),
        _ => InputError::new_err(message),
    }
}

/// Runs a long `task` without the GIL, and cancels it if a signal handler raises an exception.
pub fn interruptible<T: Send, E: Into<Error> + Send>(
    py: Python<'_>,
    task: impl FnOnce(&CancellationToken) -> Result<T, E> + Send,
) -> PyResult<T> {
    let cancellation = &CancellationToken::default();
    py.detach(|| {
        std::thread::scope(|scope| {
            // The channel disconnects when the task returns or panics.
            let (sender, receiver) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _sender = sender;
                task(cancellation)
            });
            while receiver.recv_timeout(SIGNAL_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals()).inspect_err(|_| cancellation.cancel())?;
            }
            let result = worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result.map_err(to_python)
        })
    })
}
