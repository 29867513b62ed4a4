//! Launches kernels that turn three words per item into a fixed number of words.

use anyhow::{Result, bail};
use offload::{Device, Image, In, InOut, Kernel, Launch, Module, Queue};

use crate::generator::GROUP_SIZE;

#[derive(Debug)]
pub(crate) struct Runner {
    module: Module,
    queue: Queue,
}

impl Runner {
    pub fn new(device: &Device, image: Image<'static>) -> Result<Self> {
        Ok(Self {
            // SAFETY: the image is this crate's own build output.
            module: unsafe { device.load(image) }?,
            queue: device.queue()?,
        })
    }

    pub fn kernel_count(&self) -> usize {
        self.module.kernel_names().len()
    }

    /// `inputs` fills whole groups, and the kernel stores `N` words per item.
    pub fn run<const N: usize>(&self, name: &str, inputs: &[[u64; 3]]) -> Result<Vec<[u64; N]>> {
        assert_eq!(inputs.len() % GROUP_SIZE, 0);
        let kernel: Kernel<(In<u64>, InOut<u64>)> = self.module.kernel(name)?;
        let input = self.queue.upload(inputs.as_flattened())?;
        let mut output = self.queue.upload(&vec![0xdead_beef; N * inputs.len()])?;
        let launch = Launch::linear(inputs.len(), GROUP_SIZE as u32);
        // SAFETY: each item reads its three words and writes its `N`.
        unsafe { self.queue.launch(&kernel, launch, (&input, &mut output)) }?;
        Ok(self.queue.download(&output)?.as_chunks().0.into())
    }

    /// Fails, naming the first item that differs, unless the kernel stores `expected`.
    pub fn expect<const N: usize>(
        &self,
        name: &str,
        inputs: &[[u64; 3]],
        expected: &[[u64; N]],
    ) -> Result<()> {
        let found = self.run::<N>(name, inputs)?;
        let mut wrong = (0..inputs.len()).filter(|&i| found[i] != expected[i]);
        let Some(i) = wrong.next() else {
            return Ok(());
        };
        bail!(
            "{} of {} items are wrong. In hexadecimal, item {i:x} turns {:x?} into {:x?}, not {:x?}",
            1 + wrong.count(),
            inputs.len(),
            inputs[i],
            found[i],
            expected[i]
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_item_fails() {
        let device = Device::named("cpu").unwrap();
        let runner = Runner::new(&device, crate::kernels::everyday::IMAGE).unwrap();
        let (inputs, mut expected) = ([[7, 0, 0]; GROUP_SIZE], [[3]; GROUP_SIZE]);
        runner.expect("count_ones", &inputs, &expected).unwrap();
        expected[GROUP_SIZE - 1] = [4];
        let error = runner.expect("count_ones", &inputs, &expected).unwrap_err();
        assert!(error.to_string().ends_with("into [3], not [4]"), "{error}");
    }
}
