//! Paths, and the natural order of siblings.

/// Trims each segment of a path and drops the empty ones. Returns `None` if no segment is left.
pub fn tidy_path(path: &str) -> Option<String> {
    let segments: Vec<&str> = path.split('/').map(str::trim).filter(|s| !s.is_empty()).collect();
    (!segments.is_empty()).then(|| segments.join("/"))
}

/// Returns bytes that sort a work among its siblings: by `text` in natural order, and then by id.
pub fn sibling_key(text: &str, id: &str) -> Vec<u8> {
    const END: u8 = 0;
    const NUMBER: u8 = 1;
    const TEXT: u8 = 2;
    const ESCAPE: u8 = 1;

    let mut key = Vec::with_capacity(text.len() + id.len() + 8);
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&b| b == b'0').count()..];
            key.push(NUMBER);
            key.extend((digits.len() as u16).to_be_bytes());
            key.extend(digits);
        } else {
            key.push(TEXT);
            for &byte in run {
                if byte <= ESCAPE {
                    key.extend([ESCAPE, byte + 1]);
                } else {
                    key.push(byte);
                }
            }
            key.push(END);
        }
    }
    key.push(END);
    key.extend(id.as_bytes());
    key
}

#[cfg(test)]
mod tests {
    use super::sibling_key;

    #[test]
    fn natural_order() {
        let sorted =
            ["0", "1", "1a", "2", "10", "99999999999999999999999", "A", "A2", "A10", "A\0", "A\u{1}", "A b", "a", "é"];
        for pair in sorted.windows(2) {
            assert!(sibling_key(pair[0], "z") < sibling_key(pair[1], "a"), "{pair:?}");
        }
        assert!(sibling_key("1", "a") < sibling_key("01", "b"));
        assert!(sibling_key("01", "a") < sibling_key("1", "b"));
    }
}
