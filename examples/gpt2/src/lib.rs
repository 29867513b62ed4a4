//! GPT-2, one token at a time. The work for a token is recorded once, as a graph.
#![forbid(unsafe_code)]

mod kernels;
mod weights;

use anyhow::{Result, ensure};
use offload::{Buffer, Device, Graph, Image, Queue};
use safetensors::SafeTensors;

use kernels::{Attend, Embed, Gelu, Linear, Normalise, Plain, Residual};
pub use weights::Config;
use weights::{Layer, Weights};

/// One kernel's code, for `Device::best_for`.
pub const IMAGE: Image = Embed::IMAGE;

/// A model, and what it remembers of the text so far.
pub struct Model {
    queue: Queue,
    step: Graph,
    logits: Buffer<f32>,
    config: Config,
    position: usize,
}

impl Model {
    pub fn load(device: &Device, config: Config, tensors: &SafeTensors) -> Result<Self> {
        let queue = device.queue()?;
        let weights = Weights::load(device, &queue, config, tensors)?;
        let mut logits = queue.alloc(config.tokens)?;
        let step = record_step(device, &queue, config, &weights, &mut logits)?;
        Ok(Self {
            queue,
            step,
            logits,
            config,
            position: 0,
        })
    }

    /// Takes the text's next token, and gives each token's logit for the place after it.
    pub fn feed(&mut self, token: u32) -> Result<Vec<f32>> {
        ensure!(
            self.position < self.config.positions,
            "the text is too long for the model"
        );
        ensure!(
            (token as usize) < self.config.tokens,
            "the model has no token {token}"
        );
        self.step.set("token", token as usize)?;
        self.step.set("position", self.position)?;
        self.queue.replay(&self.step)?;
        self.position += 1;
        Ok(self.queue.download(&self.logits)?)
    }
}

/// The graph keeps the weights, the kernels and the buffers that it uses.
#[rustfmt::skip] // A line for each launch.
fn record_step(
    device: &Device,
    queue: &Queue,
    config: Config,
    weights: &Weights,
    logits: &mut Buffer<f32>,
) -> Result<Graph> {
    let embed = Embed::load(device)?;
    let normalise = Normalise::load(device)?;
    let attend = Attend::load(device)?;
    let linear = Linear::<Plain>::load(device)?;
    let add_linear = Linear::<Residual>::load(device)?;
    let linear_gelu = Linear::<Gelu>::load(device)?;

    let Config { width, heads, epsilon, .. } = config;
    let (head, cache) = (width / heads, width / heads * config.positions);
    // Each layer adds to `x`. The others hold what is on the way.
    let (mut x, mut y) = (queue.alloc(width)?, queue.alloc(width)?);
    let (mut qkv, mut hidden) = (queue.alloc(3 * width)?, queue.alloc(4 * width)?);
    // Each replay sets these, by the names that the kernels have for them.
    let (token, position) = (0, 0);

    let mut step = queue.record();
    let Weights { tokens, positions, layers, last_norm } = weights;
    embed.launch(&mut step, token, position, &tokens.weights, positions, (&mut x, width))?;
    for Layer { norm_1, attention_in, attention_out, norm_2, mlp_in, mlp_out } in layers {
        let (keys, values) = (queue.alloc_zeroed(heads * cache)?, queue.alloc_zeroed(heads * cache)?);
        normalise.launch(&mut step, epsilon, &norm_1.gain, &norm_1.bias, &x, (&mut y, width))?;
        linear.launch(&mut step, attention_in.matrix(), &attention_in.bias, &y, &mut qkv)?;
        attend.launch(&mut step, position, &qkv, (keys, cache), (values, cache), (&mut y, head))?;
        add_linear.launch(&mut step, attention_out.matrix(), &attention_out.bias, &y, &mut x)?;

        normalise.launch(&mut step, epsilon, &norm_2.gain, &norm_2.bias, &x, (&mut y, width))?;
        linear_gelu.launch(&mut step, mlp_in.matrix(), &mlp_in.bias, &y, &mut hidden)?;
        add_linear.launch(&mut step, mlp_out.matrix(), &mlp_out.bias, &hidden, &mut x)?;
    }
    normalise.launch(&mut step, epsilon, &last_norm.gain, &last_norm.bias, &x, (&mut y, width))?;
    linear.launch(&mut step, tokens.matrix(), &tokens.bias, &y, logits)?;
    Ok(step.finish()?)
}

/// The token with the highest logit.
pub fn likeliest(logits: &[f32]) -> u32 {
    let best = (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1));
    best.map_or(0, |(token, _)| token)
}
