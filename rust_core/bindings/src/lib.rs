//! PyO3 only: conversions, releasing the GIL, mapping errors.

mod batch;
mod calls;
mod model;
mod records;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    records::register(module)?;
    model::register(module)?;
    batch::register(module)
}
