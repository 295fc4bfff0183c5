//! Devices by their names, as the command and the Python module take them.

use crate::Error;
use crate::sinkhorn::Device;

/// The device with this `name`: `"cpu"`, `"gpu"` for the best adapter, or `"gpu:"` and then the index of an adapter or a
/// part of its name. A GPU stays open for later calls.
///
/// Fails on any other name, if there is no such adapter, or without the feature `gpu`. It never gives the CPU in place of a GPU.
pub fn device(name: &str) -> Result<Device, Error> {
    match name.split_once(':') {
        None if name == "cpu" => Ok(Device::default()),
        None if name == "gpu" => open("0"),
        Some(("gpu", choice)) if !choice.is_empty() => open(choice),
        _ => Err(Error::UnknownDevice(name.into())),
    }
}

#[cfg(feature = "gpu")]
fn open(choice: &str) -> Result<Device, Error> {
    use std::collections::BTreeMap;
    use std::sync::{Mutex, PoisonError};

    use crate::gpu::Gpu;

    static OPEN: Mutex<BTreeMap<String, Gpu>> = Mutex::new(BTreeMap::new());

    let known = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let usable = known().get(choice).filter(|gpu| !gpu.is_lost()).cloned();
    let gpu = usable.map_or_else(|| Gpu::open(Some(choice)), Ok)?;
    known().insert(choice.into(), gpu.clone());
    Ok(gpu.into())
}

#[cfg(not(feature = "gpu"))]
fn open(_choice: &str) -> Result<Device, Error> {
    let message = "this build cannot use a GPU; build it with `--features gpu`";
    Err(crate::sinkhorn::Error::Unsupported(message).into())
}
