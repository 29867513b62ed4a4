//! Prints a prompt, and then how GPT-2 would go on.
#![forbid(unsafe_code)]

#[cfg(feature = "hub")]
mod hub;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use gpt2::{Config, Model, likeliest};

use offload::{Device, bytemuck};
use safetensors::SafeTensors;
use tokenizers::{DecodeOptions, EncodeOptions};

/// Continues a text with GPT-2. OFFLOAD_DEVICE chooses the device.
#[derive(Parser)]
struct Options {
    /// The start of the text
    prompt: String,
    /// A folder with config.json, tokenizer.json and model.safetensors [default: fetch distilgpt2]
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// The most tokens to add
    #[arg(long, default_value_t = 40)]
    tokens: usize,
    /// Write the logits of each added token to this file, as raw `f32`s
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

impl Options {
    /// Parses one of the model's files.
    fn read<T>(&self, name: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let path = match &self.model {
            Some(folder) => folder.join(name),
            #[cfg(feature = "hub")]
            None => hub::fetch(name)?,
            #[cfg(not(feature = "hub"))]
            None => anyhow::bail!("give `--model`, or build with the feature `hub`"),
        };
        let parsed = fs::read(&path)
            .map_err(Error::from)
            .and_then(|bytes| parse(&bytes));
        parsed.with_context(|| format!("cannot load {}", path.display()))
    }
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    ensure!(!options.prompt.is_empty(), "the prompt is empty");
    let config: Config = options.read("config.json", |json| Ok(serde_json::from_slice(json)?))?;
    let tokenizer = options.read("tokenizer.json", |json| {
        tokenizers::from_bytes(json).map_err(Error::from_boxed)
    })?;
    let encodings = tokenizer
        .encode(&*options.prompt, &EncodeOptions::default())
        .wait();
    let prompt = encodings.map_err(Error::from_boxed)?[0].ids().to_vec();
    let room = config.positions.saturating_sub(prompt.len());
    ensure!(
        room > 0,
        "the prompt has {} tokens, and this model can continue at most {}",
        prompt.len(),
        config.positions.saturating_sub(1)
    );

    let device = Device::best_for(gpt2::IMAGE)?;
    let mut model = options.read("model.safetensors", |bytes| {
        let tensors = SafeTensors::deserialize(bytes).context("it is truncated or damaged")?;
        Model::load(&device, config, &tensors)
    })?;
    let mut logits_file = match &options.logits {
        Some(path) => Some(
            fs::File::create(path).with_context(|| format!("cannot create {}", path.display()))?,
        ),
        None => None,
    };

    let show = |text: &str| write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush());
    show(&options.prompt)?;
    let (&(mut token), earlier) = prompt.split_last().context("the prompt has no tokens")?;
    for token in earlier {
        model.feed(*token)?;
    }
    let mut text = tokenizer.decode_stream(prompt, DecodeOptions::default());
    let (start, mut count) = (Instant::now(), 0);
    while count < options.tokens.min(room) {
        let logits = model.feed(token)?;
        if let Some(file) = &mut logits_file {
            file.write_all(bytemuck::cast_slice(&logits))?;
        }
        (token, count) = (likeliest(&logits), count + 1);
        if token == config.end_of_text {
            break;
        }
        show(
            &text
                .step(&[token])
                .map_err(Error::from_boxed)?
                .unwrap_or_default(),
        )?;
    }
    show("\n")?;
    let speed = count as f64 / start.elapsed().as_secs_f64();
    eprintln!("{speed:.1} tokens per second on {device}");
    Ok(())
}
