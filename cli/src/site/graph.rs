//! Draws a work's records and the keys between them, in rows by their distance from the target.

use std::collections::BTreeMap;

use fonds_catalogue::explain::{Explanation, Link, Member, route};
use fonds_model::LinkKind;
use fonds_model::match_keys;
use maud::{Html, html};

use super::page::shortened;
use crate::wording::link_in_words;

const MOST_NODES: usize = 24;
const COLOURS: usize = 5;
const WIDTH: i32 = 196;
const HEIGHT: i32 = 44;
const COLUMN: i32 = WIDTH + 16;
const ROW: i32 = HEIGHT + 38;
const MARGIN: i32 = 4;

/// The CSS class that gives a member the same colour wherever it appears.
pub fn colour(rank: usize) -> String {
    format!("member-{}", rank % COLOURS)
}

/// The names to draw, by row: each member's way to the target, then keys that those members share.
fn rows(found: &Explanation) -> Vec<Vec<String>> {
    let target = &found.members[0].id;
    let members = || found.members.iter().take(MOST_NODES).map(|member| &member.id);
    let is_shared = |key: &&String| {
        members().filter(|&id| found.links.iter().any(|link| link.from == *id && link.to == **key)).count() > 1
    };
    let keys = found.links.iter().map(|link| &link.to).take(MOST_NODES * 4).filter(is_shared);
    let (mut rows, mut drawn) = (vec![vec![target.clone()]], 1);
    for name in members().chain(keys) {
        for (depth, name) in route(&found.links, name, target).into_iter().flatten().rev().enumerate() {
            if drawn < MOST_NODES && rows.get(depth).is_none_or(|row| !row.contains(&name)) {
                rows.resize(rows.len().max(depth + 1), Vec::new());
                rows[depth].push(name);
                drawn += 1;
            }
        }
    }
    rows
}

/// Shortens a name by cutting its start, since ids often differ only at their ends.
fn tail(name: &str, most: usize) -> String {
    shortened(&name.chars().rev().collect::<String>(), most).chars().rev().collect()
}

/// Draws a link as an arrow. The points given are the middles of the nodes' top edges.
fn edge(link: &Link, (from_x, from_y): (i32, i32), (to_x, to_y): (i32, i32)) -> Html {
    let (start, end, bend) = match from_y.cmp(&to_y) {
        std::cmp::Ordering::Less => (from_y + HEIGHT, to_y, None),
        std::cmp::Ordering::Greater => (from_y, to_y + HEIGHT, None),
        std::cmp::Ordering::Equal => (from_y + HEIGHT, to_y + HEIGHT, Some(from_y + ROW - 8)),
    };
    // Several edges meet a node side by side, not at one point.
    let lean = ((to_x - from_x) / 4).clamp(-WIDTH / 3, WIDTH / 3);
    let (from_x, to_x) = (from_x + lean, to_x - lean);
    let path = match bend {
        Some(y) => format!("M{from_x} {start}Q{} {y} {to_x} {end}", (from_x + to_x) / 2),
        None => format!("M{from_x} {start}L{to_x} {end}"),
    };
    html! { path.edge.cites[link.kind == LinkKind::Cite] d=(path) marker-end="url(#arrow)" { title { (link_in_words(link)) } } }
}

fn node(name: &str, member: Option<(usize, &Member)>, (x, y): (i32, i32)) -> Html {
    let class = member.map_or("key".to_owned(), |(rank, _)| colour(rank));
    html! {
        g.node.(class) transform=(format!("translate({} {y})", x - WIDTH / 2)) {
            title { (name) }
            rect width=(WIDTH) height=(HEIGHT) rx=(if member.is_some() { 8 } else { HEIGHT / 2 }) {}
            @if let Some((rank, member)) = member {
                circle cx="22" cy="22" r="11" {}
                text.rank x="22" y="26" { (rank + 1) }
                text.name x="42" y="19" { (tail(name, 19)) }
                text.role x="42" y="35" { (shortened(member.source.as_deref().unwrap_or("no source"), 20)) }
            } @else {
                text.name x=(WIDTH / 2) y="19" { (tail(match_keys::without_hash(name), 22)) }
                text.role x=(WIDTH / 2) y="35" { "shared key" }
            }
        }
    }
}

pub fn draw(found: &Explanation) -> Html {
    let rows = rows(found);
    let columns = rows.iter().map(Vec::len).max().unwrap_or(1) as i32;
    let (width, height) = (columns * COLUMN, rows.len() as i32 * ROW - (ROW - HEIGHT) / 2);
    let mut points: BTreeMap<&str, (i32, i32)> = BTreeMap::new();
    for (row, depth) in rows.iter().zip(0..) {
        let left = (width - (row.len() as i32 - 1) * COLUMN) / 2;
        points
            .extend(row.iter().zip(0..).map(|(name, place)| (&**name, (left + place * COLUMN, MARGIN + depth * ROW))));
    }
    let member = |name: &str| found.members.iter().enumerate().find(|(_, member)| member.id == name);
    let drawn = points.keys().filter_map(|name| member(name)).count();
    let point = |name: &str| points.get(name).copied();
    let edges: Vec<_> =
        found.links.iter().filter_map(|link| Some((link, point(&link.from)?, point(&link.to)?))).collect();
    let label: Vec<String> = edges.iter().map(|(link, ..)| link_in_words(link)).collect();
    html! {
        figure.graph.wide[columns > 2] tabindex=[(columns > 2).then_some(0)] {
            svg width=(width) height=(height) viewBox=(format!("0 0 {width} {height}"))
                role="img" aria-label=(label.join("; ")) {
                marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0L8 4L0 8z" {}
                }
                @for &(link, from, to) in &edges { (edge(link, from, to)) }
                @for (name, &point) in &points { (node(name, member(name), point)) }
            }
            figcaption {
                "Each arrow is a link."
                @if edges.iter().any(|(link, ..)| link.kind == LinkKind::Cite) { " A dashed one is a citation." }
                @if drawn < found.members.len() { " " (drawn) " of the " (found.members.len()) " records are drawn." }
            }
        }
    }
}
