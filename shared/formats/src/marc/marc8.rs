//! MARC-8 text: ISO 2022 escapes between character sets, with accents before their letters.

use std::char::REPLACEMENT_CHARACTER;

use unicode_normalization::char::is_combining_mark;

pub const ESCAPE: u8 = 0x1b;

/// A set is known by the last byte of the escape that selects it.
const ASCII: u8 = b'B';
const ANSEL: u8 = b'E';
const EAST_ASIAN: u8 = b'1';

/// Runs of consecutive codes: the set, the first code without its high bit, and the characters.
const RUNS: &[(u8, u8, &str)] = &[
    (ANSEL, 0x21, "ŁØĐÞÆŒʹ·♭®±ƠƯʼ"),
    (ANSEL, 0x30, "ʻłøđþæœʺı£ð"),
    (ANSEL, 0x3c, "ơư"),
    (ANSEL, 0x40, "°ℓ℗©♯¿¡ß€"),
    (ANSEL, 0x60, "\u{309}\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}"),
    (ANSEL, 0x68, "\u{308}\u{30c}\u{30a}\u{fe20}\u{fe21}\u{315}\u{30b}\u{310}"),
    (ANSEL, 0x70, "\u{327}\u{328}\u{323}\u{324}\u{325}\u{333}\u{332}\u{326}\u{31c}\u{32e}\u{fe22}\u{fe23}"),
    (ANSEL, 0x7e, "\u{313}"),
    // Greek symbols, subscripts and superscripts
    (b'g', 0x61, "αβγ"),
    (b'b', 0x28, "₍₎"),
    (b'b', 0x2b, "₊"),
    (b'b', 0x2d, "₋"),
    (b'b', 0x30, "₀₁₂₃₄₅₆₇₈₉"),
    (b'p', 0x28, "⁽⁾"),
    (b'p', 0x2b, "⁺"),
    (b'p', 0x2d, "⁻"),
    (b'p', 0x30, "⁰¹²³⁴⁵⁶⁷⁸⁹"),
    // Hebrew
    (b'2', 0x22, "\u{5f4}"),
    (b'2', 0x27, "\u{5f3}"),
    (b'2', 0x2d, "\u{5be}"),
    (b'2', 0x40, "\u{5b7}\u{5b8}\u{5b6}\u{5b5}\u{5b4}\u{5b9}\u{5bb}\u{5b0}"),
    (b'2', 0x48, "\u{5b2}\u{5b3}\u{5b1}\u{5bc}\u{5bf}\u{5c1}\u{fb1e}"),
    (b'2', 0x60, "אבגדהוזחטיךכלםמןנסעףפץצקרשתװױײ"),
    // Cyrillic, basic and extended
    (b'N', 0x40, "юабцдефгхийклмнопярстужвьызшэщчъЮАБЦДЕФГХИЙКЛМНОПЯРСТУЖВЬЫЗШЭЩЧ"),
    (b'Q', 0x40, "ґђѓєёѕіїјљњћќўџ"),
    (b'Q', 0x50, "ѣѳѵѫ"),
    (b'Q', 0x5b, "["),
    (b'Q', 0x5d, "]"),
    (b'Q', 0x5f, "_ҐЂЃЄЁЅІЇЈЉЊЋЌЎЏЪѢѲѴѪ"),
    // Arabic, basic and extended
    (b'3', 0x25, "\u{66a}"),
    (b'3', 0x2a, "\u{66d}"),
    (b'3', 0x2c, "\u{60c}"),
    (b'3', 0x30, "٠١٢٣٤٥٦٧٨٩"),
    (b'3', 0x3b, "\u{61b}"),
    (b'3', 0x3f, "\u{61f}"),
    (b'3', 0x41, "ءآأؤإئابةتثجحخدذرزسشصضطظعغ"),
    (b'3', 0x60, "ـفقكلمنهوىي\u{64b}\u{64c}\u{64d}\u{64e}\u{64f}\u{650}\u{651}\u{652}\u{671}\u{670}"),
    (b'3', 0x78, "\u{66c}”“"),
    (b'4', 0x21, "۽ٲٳٹٺٻټٽپٿڀځڂڃڄڅچڿڇڈډڊڋڌڍڎڏڐڑڒړڔڕږڗژڙښڛڜۺڝڞۻڟڠۼ"),
    (b'4', 0x50, "ڡڢڣڤڥڦڧڨکڪګڬڭڮگڰڱڲڳڴڵڶڷڸںڻڼڽڹھۀۄۅۆۊۋۍێېےۓ"),
    (b'4', 0x7d, "\u{306}\u{30c}"),
    // Greek
    (b'S', 0x21, "\u{300}\u{301}\u{308}\u{342}\u{313}\u{314}\u{345}"),
    (b'S', 0x30, "«»“”\u{374}\u{375}"),
    (b'S', 0x3b, "\u{387}"),
    (b'S', 0x3f, "\u{37e}"),
    (b'S', 0x41, "ΑΒ"),
    (b'S', 0x44, "ΓΔΕϚϜΖΗΘΙΚΛΜΝΞΟΠϞΡΣ"),
    (b'S', 0x58, "ΤΥΦΧΨΩϠ"),
    (b'S', 0x61, "αβϐγδεϛϝζηθικλμνξοπϟρσςτυφχψωϡ"),
];

/// A code that no set defines becomes U+FFFD.
pub fn decode(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut accents = String::new();
    // The sets for bytes without and with the high bit.
    let mut sets = [ASCII, ANSEL];
    while let Some(&byte) = bytes.first() {
        let set = sets[usize::from(byte >> 7)];
        let reference = if set == ASCII { character_reference(bytes) } else { None };
        let (character, length) = match byte {
            ESCAPE => (None, designate(bytes, &mut sets)),
            0x8d => (Some('\u{200d}'), 1),
            0x8e => (Some('\u{200c}'), 1),
            // Controls, and the marks around words that sorting skips.
            0..0x20 | 0x7f | 0x88 | 0x89 => (None, 1),
            b' ' => (Some(' '), 1),
            _ if let Some((character, length)) = reference => (Some(character), length),
            _ if set == EAST_ASIAN => (Some(east_asian(bytes).unwrap_or(REPLACEMENT_CHARACTER)), bytes.len().min(3)),
            _ => (Some(single_byte(set, byte & 0x7f).unwrap_or(REPLACEMENT_CHARACTER)), 1),
        };
        bytes = &bytes[length..];
        // Unicode counts the superscript alef as a mark, but in MARC-8 it already follows its letter.
        let is_accent = |character| reference.is_none() && is_combining_mark(character) && character != '\u{670}';
        match character {
            Some(accent) if is_accent(accent) => accents.push(accent),
            Some(character) => {
                text.push(character);
                text.extend(accents.drain(..));
            }
            None => {}
        }
    }
    text + &accents
}

/// Applies the escape at the start of `bytes`, and returns its length.
fn designate(bytes: &[u8], sets: &mut [u8; 2]) -> usize {
    let Some(last) = bytes.iter().skip(1).position(|byte| !(0x20..0x30).contains(byte)) else { return bytes.len() };
    let is_high = bytes[1..=last].iter().any(|byte| b")-".contains(byte));
    sets[usize::from(is_high)] = if bytes[last + 1] == b's' { ASCII } else { bytes[last + 1] };
    last + 2
}

/// `&#x0142;`, MARC-8's way to write a character that it lacks.
fn character_reference(bytes: &[u8]) -> Option<(char, usize)> {
    let rest = bytes.strip_prefix(b"&#x")?;
    let digits = &rest[..rest.iter().take(7).position(|&byte| byte == b';')?];
    Some((char::from_u32(u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?)?, digits.len() + 4))
}

fn east_asian(bytes: &[u8]) -> Option<char> {
    let code = bytes.get(..3)?.iter().fold(0, |code, byte| code << 8 | u32::from(byte & 0x7f));
    char::from_u32(mrrc::marc8_tables::get_eacc_character(code)?.0)
}

fn single_byte(set: u8, code: u8) -> Option<char> {
    if set == ASCII {
        return Some(code.into());
    }
    let mut runs = RUNS.iter().filter(|(of, ..)| *of == set);
    let listed = runs.find_map(|(_, first, characters)| characters.chars().nth(code.checked_sub(*first)?.into()));
    let shares_ascii = b"23N".contains(&set) && matches!(code, 0x21..0x40 | b'[' | b']');
    listed.or(shares_ascii.then_some(code.into()))
}
