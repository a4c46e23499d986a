//! The tree beside a work: its ancestors, the siblings nearest it and its first children.

use fonds_model::{Document, Relations, Relative};
use maud::{Html, html};

use super::links;
use super::page::{current, number, shortened, title};

const SIBLINGS_EACH_SIDE: usize = 5;
const CHILDREN: usize = 5;
/// Only so many of the nearest ancestors are indented.
const MOST_INDENTED: usize = 12;

/// A badge with the number of a work's children, if it has any.
pub fn child_count(work: &Relative) -> Html {
    html! { @if let Some(count) = work.child_count.filter(|&count| count > 0) { span.count { (number(count)) } } }
}

fn link(work: &Relative, is_current: bool) -> Html {
    html! {
        a href=(links::work(&work.id)) aria-current=[current(is_current)] {
            span { (shortened(title(&work.title), 70)) } (child_count(work))
        }
    }
}

/// Leads to the page of a work's contents that has the child at `place`.
fn more(parent: &str, place: usize, count: u64, which: &str) -> Html {
    html! {
        @if count > 0 {
            @let page = place / links::CHILDREN_A_PAGE + 1;
            li { a.more href=(links::contents(parent, page)) { (number(count)) " " (which) } }
        }
    }
}

fn branch(work: &Relative, relations: &Relations) -> Html {
    html! {
        li {
            (link(work, true))
            @if relations.child_count > 0 {
                ul {
                    @for child in relations.children.iter().take(CHILDREN) { li { (link(child, false)) } }
                    (more(&work.id, CHILDREN, relations.child_count.saturating_sub(CHILDREN as u64), "more"))
                }
            }
        }
    }
}

/// Draws the tree around a work, or returns `None` if it has no parent and no child. `family` is its parent's
/// relations.
pub fn around(work: &Document, family: Relations) -> Option<Html> {
    let relations = work.relations.as_ref()?;
    let own = Relative {
        id: work.id.clone(),
        title: work.title.clone(),
        kind: None,
        child_count: Some(relations.child_count),
    };
    let parent = relations.ancestors.last().map_or("", |parent| &parent.id);

    let plain = |siblings: &[Relative]| html! { @for sibling in siblings { li { (link(sibling, false)) } } };
    let mut items = match family.children.iter().position(|sibling| sibling.id == work.id) {
        Some(place) => {
            let first = place.saturating_sub(SIBLINGS_EACH_SIDE);
            let end = family.children.len().min(place + 1 + SIBLINGS_EACH_SIDE);
            html! {
                (more(parent, first.saturating_sub(1), first as u64, "earlier"))
                (plain(&family.children[first..place]))
                (branch(&own, relations))
                (plain(&family.children[place + 1..end]))
                (more(parent, end, family.child_count.saturating_sub(end as u64), "later"))
            }
        }
        // A root, or a work beyond those that its parent lists.
        None => {
            html! {
                (plain(relations.previous.as_slice()))
                (branch(&own, relations))
                (plain(relations.next.as_slice()))
            }
        }
    };
    for (height, ancestor) in relations.ancestors.iter().rev().enumerate() {
        items = html! { li { (link(ancestor, false)) ul.flat[height >= MOST_INDENTED] { (items) } } };
    }
    Some(html! { nav.tree aria-label="Hierarchy" { h2 { "Hierarchy" } ul {(items) } } })
}
