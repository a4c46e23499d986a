//! Numbers the lines of an archive, which is one input made of many files, its members.
//!
//! The high bits of a `line` count the members and the low bits count within one, so a later member's lines are all the
//! greater. A file that is not in an archive is member 0.

/// No input may unpack to as many bytes as these bits can count.
const WITHIN_BITS: u32 = 40;

/// Stands after a member's last line, for a fault of the whole member.
pub const END: u64 = (1 << WITHIN_BITS) - 1;

/// The `line` of an input that is the line `within` of its `member`th member.
pub fn in_member(member: u64, within: u64) -> u64 {
    member << WITHIN_BITS | within
}

/// The number of the member that a `line` is in.
pub fn member(line: u64) -> u64 {
    line >> WITHIN_BITS
}

/// The line's number within its member.
pub fn within(line: u64) -> u64 {
    line & END
}

/// Words a `line` for a message that does not name its member. `END` has no words.
pub fn describe(line: u64) -> Option<String> {
    match (member(line), within(line)) {
        (_, END) => None,
        (0, within) => Some(format!("line {within}")),
        (member, within) => Some(format!("line {within} of its file number {member}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_member_follows_every_line_of_an_earlier_one() {
        assert!([7, in_member(1, 9), in_member(1, END), in_member(2, 1)].is_sorted());
        assert_eq!(describe(7).as_deref(), Some("line 7"));
        assert_eq!(describe(in_member(2, 7)).as_deref(), Some("line 7 of its file number 2"));
        assert_eq!(describe(END), None);
    }
}
