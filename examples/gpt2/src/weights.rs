//! Puts a model's tensors on the device.

use anyhow::{Context, Result, ensure};
use offload::kernel::f16;
use offload::{Buffer, Device, Queue};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::kernels::{MAX_HEAD_SIZE, MAX_POSITIONS, Pack};

/// The model's shape, as `config.json` has it.
#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    #[serde(rename = "n_embd")]
    pub width: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    #[serde(rename = "n_layer")]
    pub layers: usize,
    #[serde(rename = "n_positions")]
    pub positions: usize,
    #[serde(rename = "vocab_size")]
    pub tokens: usize,
    #[serde(rename = "layer_norm_epsilon")]
    pub epsilon: f32,
    #[serde(rename = "eos_token_id")]
    pub end_of_text: u32,
}

pub struct Norm {
    pub gain: Buffer<f32>,
    pub bias: Buffer<f32>,
}

/// A row of weights and a bias for each output.
pub struct Dense {
    pub weights: Buffer<f16>,
    pub bias: Buffer<f32>,
    inputs: usize,
}

impl Dense {
    pub fn matrix(&self) -> (&Buffer<f16>, usize) {
        (&self.weights, self.inputs)
    }
}

pub struct Layer {
    pub norm_1: Norm,
    pub attention_in: Dense,
    pub attention_out: Dense,
    pub norm_2: Norm,
    pub mlp_in: Dense,
    pub mlp_out: Dense,
}

pub struct Weights {
    /// A row for each token, which both embeds it and gives its logit.
    pub tokens: Dense,
    pub positions: Buffer<f32>,
    pub layers: Vec<Layer>,
    pub last_norm: Norm,
}

impl Weights {
    pub fn load(
        device: &Device,
        queue: &Queue,
        config: Config,
        tensors: &SafeTensors,
    ) -> Result<Self> {
        let Config { width, heads, .. } = config;
        ensure!(
            heads > 0
                && width % heads == 0
                && width / heads <= MAX_HEAD_SIZE
                && config.positions <= MAX_POSITIONS,
            "this program needs heads of at most {MAX_HEAD_SIZE} numbers, and at most {MAX_POSITIONS} positions"
        );
        let upload = |name: &str, shape: &[usize]| -> Result<Buffer<f32>> {
            let tensor = tensors.tensor(&format!("transformer.{name}"));
            let tensor = tensor.or_else(|_| tensors.tensor(name)).ok();
            let tensor = tensor.filter(|it| it.dtype() == Dtype::F32 && it.shape() == shape);
            let tensor = tensor
                .with_context(|| format!("it has no f32 tensor `{name}` of the shape {shape:?}"))?;
            Ok(queue.upload(tensor.data())?.cast()?)
        };
        let kernel = Pack::load(device)?;
        let pack = |source: Buffer<f32>, steps, columns| -> Result<Buffer<f16>> {
            let mut rows = queue.alloc(source.len())?;
            kernel.launch(queue, &source, steps, (&mut rows, columns))?;
            Ok(rows)
        };
        let norm = |name: &str| -> Result<_> {
            let gain = upload(&format!("{name}.weight"), &[width])?;
            let bias = upload(&format!("{name}.bias"), &[width])?;
            Ok(Norm { gain, bias })
        };
        // The file has a column for each output.
        let dense = |name: &str, inputs, outputs| -> Result<_> {
            let columns = upload(&format!("{name}.weight"), &[inputs, outputs])?;
            let weights = pack(columns, [1, outputs], inputs)?;
            let bias = upload(&format!("{name}.bias"), &[outputs])?;
            Ok(Dense {
                weights,
                bias,
                inputs,
            })
        };
        let layer = |i| {
            Ok(Layer {
                norm_1: norm(&format!("h.{i}.ln_1"))?,
                attention_in: dense(&format!("h.{i}.attn.c_attn"), width, 3 * width)?,
                attention_out: dense(&format!("h.{i}.attn.c_proj"), width, width)?,
                norm_2: norm(&format!("h.{i}.ln_2"))?,
                mlp_in: dense(&format!("h.{i}.mlp.c_fc"), width, 4 * width)?,
                mlp_out: dense(&format!("h.{i}.mlp.c_proj"), 4 * width, width)?,
            })
        };
        Ok(Self {
            tokens: Dense {
                inputs: width,
                weights: pack(
                    upload("wte.weight", &[config.tokens, width])?,
                    [width, 1],
                    width,
                )?,
                bias: queue.alloc(0)?,
            },
            positions: upload("wpe.weight", &[config.positions, width])?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            last_norm: norm("ln_f")?,
        })
    }
}
