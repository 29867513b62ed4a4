//! Runs a tiny model with random weights on a GPU and on the CPU, and compares their logits.
#![forbid(unsafe_code)]

use anyhow::{Result, ensure};
use gpt2::{Config, Model};
use offload::{Device, bytemuck};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// No size is a multiple of a GPU's subgroup.
const CONFIG: Config = Config {
    width: 40,
    heads: 2,
    layers: 2,
    positions: 6,
    tokens: 70,
    epsilon: 1e-5,
    end_of_text: 0,
};

fn random_model() -> Result<Vec<u8>> {
    let width = CONFIG.width;
    let mut shapes = vec![
        ("wte.weight".to_owned(), vec![CONFIG.tokens, width]),
        ("wpe.weight".to_owned(), vec![CONFIG.positions, width]),
    ];
    let mut affine = |name: String, shape: &[usize]| {
        shapes.push((format!("{name}.weight"), shape.to_vec()));
        shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
    };
    affine("ln_f".into(), &[width]);
    for i in 0..CONFIG.layers {
        affine(format!("h.{i}.ln_1"), &[width]);
        affine(format!("h.{i}.attn.c_attn"), &[width, 3 * width]);
        affine(format!("h.{i}.attn.c_proj"), &[width, width]);
        affine(format!("h.{i}.ln_2"), &[width]);
        affine(format!("h.{i}.mlp.c_fc"), &[width, 4 * width]);
        affine(format!("h.{i}.mlp.c_proj"), &[4 * width, width]);
    }
    let mut rng = fastrand::Rng::with_seed(0);
    let mut random =
        |shape: &[usize]| Vec::from_iter((0..shape.iter().product()).map(|_| rng.f32() - 0.5));
    let numbers = Vec::from_iter(shapes.iter().map(|(_, shape)| random(shape)));
    let mut tensors = Vec::new();
    for ((name, shape), numbers) in shapes.into_iter().zip(&numbers) {
        tensors.push((
            name,
            TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(numbers))?,
        ));
    }
    Ok(safetensors::serialize(tensors, None)?)
}

fn main() -> Result<()> {
    let (file, device) = (random_model()?, Device::best_for(gpt2::IMAGE)?);
    let tensors = SafeTensors::deserialize(&file)?;
    let mut on_device = Model::load(&device, CONFIG, &tensors)?;
    let mut on_cpu = Model::load(&Device::named("cpu")?, CONFIG, &tensors)?;
    for token in [3, 69, 0, 41, 3, 17] {
        for (found, right) in on_device.feed(token)?.iter().zip(on_cpu.feed(token)?) {
            ensure!(
                (found - right).abs() < 1e-4,
                "{device} gives {found} for {right}"
            );
        }
    }
    println!("the logits of {device} agree with the CPU's");
    Ok(())
}
