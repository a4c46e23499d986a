//! The boxes and folders that a work is in.

use super::key::INFERRED_CONTAINERS;
use super::texts::{distinct, texts_of};
use crate::json::Object;

/// A work's containers, starting with any box that was carried forward to it.
pub fn containers(data: &Object) -> Vec<String> {
    distinct([INFERRED_CONTAINERS, "containers"].iter().flat_map(|key| texts_of(data, key)).map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_carried_box_comes_before_its_folder() {
        let data = crate::json::object(r#"{"containers":["folder 2"],"inferred_containers":["box 1"]}"#).unwrap();
        assert_eq!(super::containers(&data), ["box 1", "folder 2"]);
    }
}
