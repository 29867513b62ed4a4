//! Finds devices, and picks one.

use std::env::{self, VarError};

use offload_core::backend::{self, ErrorExt};

use crate::{Backend, Device, Error, ErrorKind, Image, Result};

const VARIABLE: &str = "OFFLOAD_DEVICE";

/// Every backend, best first.
const BACKENDS: [Backend; 4] = [Backend::Cuda, Backend::Hsa, Backend::Ze, Backend::Cpu];

/// A backend, or one of its drivers, that did not start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unavailable {
    /// Which backend.
    pub backend: Backend,
    /// What was tried, and what went wrong. It is the same on every call.
    pub reason: Error,
}

/// Why each backend that has no devices has none, and why any other driver is left out.
pub fn unavailable() -> Vec<Unavailable> {
    let of = |backend| {
        reasons(backend)
            .into_iter()
            .map(move |reason| Unavailable { backend, reason })
    };
    BACKENDS.into_iter().flat_map(of).collect()
}

fn reasons(backend: Backend) -> Vec<Error> {
    // Level Zero has many drivers, and works as long as one of them does.
    #[cfg(feature = "ze")]
    if backend == Backend::Ze
        && let Ok(loader) = ze::Loader::system()
    {
        return loader.failures().to_vec();
    }
    devices_of(backend).err().into_iter().collect()
}

/// Starts the backend, if this is the first time.
fn devices_of(backend: Backend) -> Result<Vec<Device>> {
    match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => Ok(cuda::Driver::system()?
            .devices()
            .map(Device::from)
            .collect()),
        #[cfg(feature = "hsa")]
        Backend::Hsa => Ok(hsa::Runtime::system()?
            .devices()
            .map(Device::from)
            .collect()),
        #[cfg(feature = "ze")]
        Backend::Ze => Ok(ze::Loader::system()?.devices().map(Device::from).collect()),
        #[cfg(feature = "cpu")]
        Backend::Cpu => Ok(vec![offload_cpu::Device::host().into()]),
        _ => Err(Error::new(
            ErrorKind::Unavailable,
            format!("offload was built without its `{backend}` feature"),
        )),
    }
}

impl Device {
    /// Every device, GPUs first. [`unavailable`] says why a backend has none.
    pub fn all() -> Vec<Self> {
        BACKENDS
            .into_iter()
            .flat_map(devices_of)
            .flatten()
            .collect()
    }

    /// The device that `OFFLOAD_DEVICE` names, or else the first GPU, or else the CPU.
    ///
    /// A device that is named but unusable is an error, never a reason to take another.
    ///
    /// # Errors
    ///
    /// As [`named`](Self::named), if `OFFLOAD_DEVICE` is set. `Unavailable` if there is no device.
    pub fn best() -> Result<Self> {
        backend::enter()?;
        if let Some(named) = Self::from_env()? {
            return Ok(named);
        }
        BACKENDS
            .into_iter()
            .flat_map(devices_of)
            .flatten()
            .next()
            .ok_or_else(|| {
                let reasons: Vec<_> = unavailable()
                    .iter()
                    .map(|it| format!("{}: {}", it.backend, it.reason))
                    .collect();
                Error::new(
                    ErrorKind::Unavailable,
                    format!("there is no device:\n{}", reasons.join("\n")),
                )
            })
    }

    /// Like [`best`](Self::best), but passes over the devices that `image` has no code for.
    ///
    /// If it has code for none, the error gives each device's reason. An image that is malformed is
    /// an error too, never a reason to take the CPU.
    ///
    /// # Errors
    ///
    /// Those of [`best`](Self::best) and of [`check_image`](Self::check_image).
    pub fn best_for<'a>(image: impl Into<Image<'a>>) -> Result<Self> {
        backend::enter()?;
        let image = image.into();
        if let Some(named) = Self::from_env()? {
            return named.check_image(image).map(|()| named);
        }
        let mut reasons = Vec::new();
        for device in BACKENDS.into_iter().flat_map(devices_of).flatten() {
            match device.check_image(image) {
                Err(error) if error.kind() == ErrorKind::IncompatibleImage => {
                    reasons.push(format!("{device}: {error}"));
                }
                checked => return checked.map(|()| device),
            }
        }
        reasons.extend((unavailable().iter()).map(|it| format!("{}: {}", it.backend, it.reason)));
        let message = format!("no device can run the image:\n{}", reasons.join("\n"));
        Err(Error::new(ErrorKind::IncompatibleImage, message))
    }

    /// The device that `OFFLOAD_DEVICE` names, or `None` if that is unset or empty.
    ///
    /// # Errors
    ///
    /// As [`named`](Self::named).
    pub fn from_env() -> Result<Option<Self>> {
        let name = match env::var(VARIABLE) {
            Ok(name) if !name.trim().is_empty() => name,
            Ok(_) | Err(VarError::NotPresent) => return Ok(None),
            Err(cause) => {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    format!("{VARIABLE}: {cause}"),
                ));
            }
        };
        Self::named(&name).map(Some).map_err(|error| {
            let kind = error.kind();
            error.explained(kind, format_args!("{VARIABLE} is {name:?}"))
        })
    }

    /// The device called `name`: `cpu`, `cuda`, `hsa` or `ze`, with an optional `:index`. Case and
    /// surrounding spaces do not matter. Only that backend is started.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for any other name, or `Unavailable`, with the reason, if there is no such
    /// device.
    pub fn named(name: &str) -> Result<Self> {
        let (backend, index) = parse(name)?;
        let devices = devices_of(backend)?;
        devices.get(index).cloned().ok_or_else(|| {
            let known: Vec<_> = devices.iter().map(ToString::to_string).collect();
            let message = format!(
                "there is no device {backend}:{index}, only {}",
                known.join(", ")
            );
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

fn parse(name: &str) -> Result<(Backend, usize)> {
    let (backend, index) = name.split_once(':').unwrap_or((name, "0"));
    let backend = BACKENDS
        .into_iter()
        .find(|known| known.name().eq_ignore_ascii_case(backend.trim()));
    backend.zip(index.trim().parse().ok()).ok_or_else(|| {
        let message =
            "a device is named cpu, cuda, hsa or ze, with an optional index, as in cuda:1";
        Error::new(ErrorKind::InvalidInput, message)
    })
}
