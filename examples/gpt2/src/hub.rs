//! Fetches the model's files from the Hugging Face Hub, unless its cache has them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use hf_hub::HFClientSync;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};

pub fn fetch(file: &str) -> Result<PathBuf> {
    let model = HFClientSync::new()?.model("distilbert", "distilgpt2");
    let request = || model.download_file().filename(file);
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(file.to_owned());
    let path = request().local_files_only(true).send();
    let path = path.or_else(|_| request().progress(Bar(bar)).send());
    path.with_context(|| format!("cannot fetch {file} of distilbert/distilgpt2"))
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else {
            return;
        };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files
                    .iter()
                    .for_each(|file| self.0.set_position(file.bytes_completed));
            }
            DownloadEvent::AggregateProgress {
                bytes_completed, ..
            } => self.0.set_position(*bytes_completed),
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}
