//! A library's catalogue, in binary MARC.

use fastrand::Rng;

use super::{Generator, id};

/// Each field is its tag, then its content with `$` for the subfield mark.
fn iso2709(status_type_and_level: &str, fields: &[String]) -> Vec<u8> {
    let (mut directory, mut content) = (String::new(), String::new());
    for field in fields {
        let (tag, text) = field.split_at(3);
        directory += &format!("{tag}{:04}{:05}", text.len() + 1, content.len());
        content.extend([&text.replace('$', "\x1f"), "\x1e"]);
    }
    let base = 24 + directory.len() + 1;
    let length = base + content.len() + 1;
    format!("{length:05}{status_type_and_level} a22{base:05} i 4500{directory}\x1e{content}\x1d").into_bytes()
}

impl Generator {
    /// Of each twenty records one is deleted, three are holdings, two are articles of a serial, one is
    /// a duplicate, one is an online twin, and the rest are books.
    pub(super) fn marc(&self, number: u64) -> Vec<u8> {
        let rng = &mut Rng::with_seed(number);
        let book = |rng: &mut Rng| rng.u64(..self.records.div_ceil(20)) * 20 + rng.u64(8..20);
        let title = |number: u64| self.text(&mut Rng::with_seed(!number), 3..14);
        let year = if self.altered.is_some() { 2025 } else { 2024 };
        let mut fields = vec![format!("001{}", id(number)), format!("005{year}0201093000.0")];
        let (mut form, mut work, mut oclc) = ("nam", number, number);
        match number % 20 {
            0 => return iso2709("dam", &fields),
            1..=3 => {
                fields.extend([format!("004{}", id(book(rng))), format!("86640$av.1-{}", rng.u8(..))]);
                return iso2709("ny ", &fields);
            }
            4 | 5 => {
                let serial = rng.u64(..self.records.div_ceil(2000)) * 2000 + 8;
                fields.push(format!("7730 $t{}$gno. {}$w{}", title(serial), rng.u16(..), id(serial)));
                form = "nab";
            }
            6 => {
                work = book(rng);
                oclc = work;
            }
            7 => {
                work = book(rng);
                fields.push(format!("77608$iPrint version:$t{}$w(OCoLC){}", title(work), work + 1));
                fields.push(format!("85640$uhttps://example.org/{}", id(number)));
            }
            _ => {}
        }
        let date = rng.u16(1500..2020);
        fields.extend([
            format!("008240201s{date}    enka          000 0 eng d"),
            format!("035  $a(OCoLC){}", oclc + 1),
            "040  $aUK-FoL$beng$erda$cUK-FoL".to_owned(),
            format!("1001 $a{}é, {},$d{}-$eauthor.", self.text(rng, 1..2), self.text(rng, 1..3), date - 40),
            format!("24510$a{} /$c{}.", title(work), self.text(rng, 2..5)),
            format!("264 1$a{} :$b{},$c{date}.", self.text(rng, 1..2), self.text(rng, 1..4)),
            format!("300  $a{} pages :$billustrations ;$c{} cm", rng.u16(..900), rng.u8(10..40)),
            "336  $atext$btxt$2rdacontent".to_owned(),
            "338  $avolume$bnc$2rdacarrier".to_owned(),
            format!("500  $a{}.", self.text(rng, 5..40)),
            format!("945  $a{}$lstacks$n{}", id(rng.u64(..)), self.text(rng, 2..9)),
        ]);
        for _ in 0..rng.u8(1..5) {
            fields.push(format!("650 0$a{}$x{}.", self.text(rng, 1..4), self.text(rng, 1..3)));
        }
        if self.altered.is_some_and(|every| rng.u64(..every) == 0) {
            fields.push("250  $aAltered edition".to_owned());
        }
        fields.sort_by(|a, b| a[..3].cmp(&b[..3]));
        iso2709(form, &fields)
    }
}
