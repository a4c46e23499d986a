//! The keys of `data` in which readers say more about the values of another key.

/// The years that a record's machine-readable dates cover, as `1920/1929` or `1944`.
pub const YEAR_RANGES: &str = "year_ranges";
/// The codes of a record's languages, where `languages` does not have them.
pub const LANGUAGE_CODES: &str = "language_codes";
/// The numbers whose kind cannot be told from their form, as `lccn:85012345` or `oclc:12345`.
pub const STANDARD_NUMBERS: &str = "standard_numbers";
/// Objects with the `label` of a contributor, and its `roles` or authority `ids`.
pub const CONTRIBUTOR_DETAILS: &str = "contributor_details";
/// The same for subjects.
pub const SUBJECT_DETAILS: &str = "subject_details";
/// The same for genres.
pub const GENRE_DETAILS: &str = "genre_details";
/// Objects with a `url` of `urls`, its `role` and any `label`. An unlabelled copy has none.
pub const URL_DETAILS: &str = "url_details";
/// The same for `related_urls`.
pub const RELATED_URL_DETAILS: &str = "related_url_details";
/// A component's access restrictions, without those that it inherits.
pub const OWN_ACCESS_RESTRICTIONS: &str = "own_access_restrictions";
/// The repository of a component that names none, which is its collection's.
pub const COLLECTION_REPOSITORY: &str = "collection_repository";
/// The box that a folder is in, where its finding aid names a box only at its first folder.
pub const INFERRED_CONTAINERS: &str = "inferred_containers";

/// The keys that readers add which are not prose for people.
pub const MACHINE_KEYS: &[&str] = &[
    YEAR_RANGES,
    LANGUAGE_CODES,
    STANDARD_NUMBERS,
    CONTRIBUTOR_DETAILS,
    SUBJECT_DETAILS,
    GENRE_DETAILS,
    URL_DETAILS,
    RELATED_URL_DETAILS,
    COLLECTION_REPOSITORY,
];

/// Whether readers fill this key with objects.
pub fn holds_objects(key: &str) -> bool {
    matches!(key, CONTRIBUTOR_DETAILS | SUBJECT_DETAILS | GENRE_DETAILS | URL_DETAILS | RELATED_URL_DETAILS)
}

/// The key that says more about this one's values, if there is one.
pub fn companion(key: &str) -> Option<&'static str> {
    Some(match key {
        "dates" => YEAR_RANGES,
        "languages" => LANGUAGE_CODES,
        "identifiers" => STANDARD_NUMBERS,
        "contributors" => CONTRIBUTOR_DETAILS,
        "subjects" => SUBJECT_DETAILS,
        "genres" => GENRE_DETAILS,
        "urls" => URL_DETAILS,
        "related_urls" => RELATED_URL_DETAILS,
        "access_restrictions" => OWN_ACCESS_RESTRICTIONS,
        "containers" => INFERRED_CONTAINERS,
        "repository" => COLLECTION_REPOSITORY,
        _ => return None,
    })
}
