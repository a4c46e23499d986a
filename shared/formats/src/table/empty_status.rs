//! Keeps a row from the public if its status is empty, since the record may have been suppressed until now.

use fonds_model::Status;
use fonds_model::native::Fault;

use super::cells::Cells;
use super::layout::Kind;
use crate::draft::Draft;

/// Hides the record if its status is empty and nothing says what that means. Returns the warning for the user.
pub fn hide(draft: &mut Draft, cells: Cells, kind: Kind, is_dms: bool) -> Option<Fault> {
    let is_empty = |column| cells.positions.contains_key(column) && cells.get(column).is_empty();
    let way_out = match kind {
        Kind::Mapped(mapping) if mapping.lacks_status(cells) => {
            r#"add "" = "visible" (or "suppressed") to the `values` of the mapping's `status`"#
        }
        Kind::Atom if is_empty("publicationstatus") => "write Published or Draft in publicationStatus",
        // DMS also writes NULL for a column that the database did not log.
        Kind::Named if is_dms && is_empty("status") => {
            r#"add a [[tables]] mapping whose `status` has "" = "visible" (or "suppressed") among its `values`"#
        }
        _ => return None,
    };
    draft.status = match draft.status {
        Status::Visible => Status::Suppressed,
        // A suppressed item would hide the work that it belongs to.
        Status::Supplement => Status::Deleted,
        Status::Suppressed | Status::Deleted => return None,
    };
    let cause = format!("empty, so this row and any others like it are not public; {way_out}, and load the file again");
    Some(Fault::in_field("status", cause))
}
