use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use offload_image::{Description, cuda, inspect};

fn tool(name: &str) -> Command {
    let ptxas = PathBuf::from(std::env::var_os("PTXAS").expect("set PTXAS"));
    Command::new(ptxas.with_file_name(name))
}

/// The cubin, or what `ptxas` says against the text.
fn assemble(folder: &Path, text: &str, (major, minor): (u32, u32)) -> Result<Vec<u8>, String> {
    fs::write(folder.join("in.ptx"), text).unwrap();
    let output = tool("ptxas")
        .args(["in.ptx", "--output-file=out.cubin"])
        .arg(format!("--gpu-name=sm_{major}{minor}"))
        .args(text.contains(".unified").then_some("--compile-only"))
        .current_dir(folder)
        .output()
        .unwrap();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(fs::read(folder.join("out.cubin")).unwrap())
}

/// The size and offset of each parameter of `k`, its group size, and the name and size of each variable.
fn interface(image: &Description) -> impl PartialEq + std::fmt::Debug {
    let kernel = image.kernel("k").unwrap();
    let params = kernel.params.iter().flatten();
    let params: Vec<_> = params.map(|it| (it.size, it.offset)).collect();
    let mut globals: Vec<_> = image.globals.iter().map(|it| (&it.name, it.size)).collect();
    // `ptxas` gives an unresolved `.extern` array a symbol of no size.
    globals.retain(|it| it.1 > 0);
    globals.sort();
    (params, kernel.required_group_size, globals)
}

#[test]
#[ignore = "needs ptxas, at the path in PTXAS"]
fn ptxas_gives_the_same_verdicts_and_layouts() {
    let folder = tempfile::tempdir().unwrap();
    for (text, is_taken) in crate::declarations::modules() {
        let devices: &[_] = match text.contains(".param .align") {
            true => &[(7, 5), (8, 6), (9, 0), (10, 0), (12, 0)],
            false => &[(9, 0)],
        };
        for &sm in devices {
            let (theirs, ours) = (
                assemble(folder.path(), &text, sm),
                cuda::select(text.as_bytes(), sm),
            );
            assert_eq!(theirs.is_ok(), is_taken, "{text}{:?}", theirs.err());
            assert_eq!(ours.is_ok(), is_taken, "{text}{:?}", ours.err());
            if let (Ok(cubin), Ok(ours)) = (theirs, ours) {
                let theirs = inspect(&cubin).unwrap().remove(0);
                let [ours, theirs] = [&ours.description, &theirs].map(interface);
                assert_eq!(ours, theirs, "{text}on {sm:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs fatbinary, next to the path in PTXAS"]
fn every_compression_mode_of_fatbinary_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let images = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/images");
    let plain = inspect(&fs::read(images.join("plain.fatbin")).unwrap()).unwrap();
    for mode in ["default", "size", "speed", "balance", "none"] {
        let fatbin = folder.path().join(mode);
        let status = tool("fatbinary")
            .args(["--compress-all", "--compress-mode", mode, "--create"])
            .arg(&fatbin)
            .arg("--image3=kind=elf,sm=90a,file=kernels-sm_90a.cubin")
            .arg("--image3=kind=ptx,sm=75,file=kernels.ptx")
            .current_dir(&images)
            .status();
        assert!(status.unwrap().success());
        assert_eq!(
            inspect(&fs::read(fatbin).unwrap()).unwrap(),
            plain,
            "{mode}"
        );
    }
}
