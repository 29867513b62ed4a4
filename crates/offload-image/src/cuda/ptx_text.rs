//! Turns PTX as it was saved into the plain ASCII that NVIDIA's compiler insists on.

use std::borrow::Cow;

use crate::error::{Result, ensure};

/// The text with no byte order mark, no NUL and no bare carriage return. Lines keep their numbers.
///
/// Spaces beyond ASCII become plain ones. Any other character beyond ASCII becomes a backtick,
/// which does no harm in a comment or a file name, and is an error anywhere else.
pub(super) fn normalize(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let decoded = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes),
    };
    let text = decoded.trim_end_matches(['\0', '\r', '\n', ' ', '\t']);
    // Keep the line ends, so that text which is already clean comes out unchanged.
    let end = decoded[text.len()..]
        .find('\0')
        .map_or(decoded.len(), |at| text.len() + at);
    ensure!(
        !text.contains('\0'),
        Malformed,
        "there is a NUL inside the text, where the driver would stop reading (UTF-16 needs a byte \
         order mark)"
    );
    let text = &decoded[..end];
    if matches!(decoded, Cow::Borrowed(_)) && text.is_ascii() && !text.contains(['\r', '\x0b']) {
        return Ok(bytes[..end].into());
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let plain = |character: char| match character {
        '\r' => b'\n',
        '\x0b' | '\u{feff}' | '\u{200b}' => b' ',
        _ if character.is_ascii() => character as u8,
        _ if character.is_whitespace() => b' ',
        _ => b'`',
    };
    Ok(text.chars().map(plain).collect())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'_, str> {
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into()
}

/// The normalized text and one final NUL, copied only if `saved` is not exactly that.
pub(super) fn for_driver(saved: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>> {
    let text = normalize(&saved)?;
    if saved.strip_suffix(&[0]) == Some(&text) {
        return Ok(saved);
    }
    Ok([&text[..], &[0]].concat().into())
}
