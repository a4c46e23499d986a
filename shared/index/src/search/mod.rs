//! Runs a search on either engine: checks it, chooses its order, and makes its pages.

pub mod condition;
pub mod engine;
mod hierarchy;
mod highlight;
mod terms;

use anyhow::{Result, bail};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use condition::{Condition, Tag};
use engine::{Engine, Found, Order, Position, Request};
pub use highlight::Highlighter;

use crate::query::{Hits, InvalidQuery, Query, Sort};
use crate::schema::Schema;

/// A page ends no further in than this, unless it is reached by cursor. A cluster allows no more.
pub const DEEPEST: usize = 10_000;
const MOST_FACET_VALUES: usize = 1000;

fn cursor(order: Order, position: &Position) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(order, position)).expect("text and numbers serialise"))
}

fn position(cursor: &str, order: Order) -> Result<Position, InvalidQuery> {
    let decoded = BASE64_URL_SAFE_NO_PAD.decode(cursor.trim()).ok();
    let read = decoded.and_then(|bytes| serde_json::from_slice::<(Order, Position)>(&bytes).ok());
    let is_usable = |(of, Position(numbers, _)): &(Order, Position)| {
        *of == order && numbers.iter().all(|&number| i32::try_from(number).is_ok())
    };
    let fault = || InvalidQuery("the cursor is not from this search; start again from the first page".to_owned());
    read.filter(is_usable).map(|(_, position)| position).ok_or_else(fault)
}

fn order_of(query: &Query) -> Order {
    match query.sort {
        Sort::Relevance if !query.words.trim().is_empty() => Order::Score,
        Sort::Relevance if query.parent.is_some() => Order::Siblings,
        Sort::Relevance if query.within.is_some() => Order::Hierarchy,
        Sort::Relevance | Sort::Title => Order::Title,
        Sort::Date => Order::Oldest,
        Sort::NewestFirst => Order::Newest,
    }
}

pub(crate) async fn run(engine: &dyn Engine, schema: &Schema, query: &Query) -> Result<Hits> {
    let order = order_of(query);
    let after = query.cursor.as_ref().map(|cursor| position(cursor, order)).transpose()?;
    let offset = if after.is_some() { 0 } else { query.offset };
    if offset.saturating_add(query.limit) > DEEPEST || query.facet_values > MOST_FACET_VALUES {
        bail!(InvalidQuery(format!(
            "a search gives {MOST_FACET_VALUES} values of a facet and the first {DEEPEST} works at most; a cursor goes further"
        )));
    }
    if !schema.has_search_fields {
        return in_format_1(engine, query, order, after.map_or(offset, |after| after.0[0].unsigned_abs() as usize))
            .await;
    }
    let condition = &Condition::of(query, schema)?;
    let facets = query.facets.iter().map(|name| condition::facet_position(name, schema));
    let (facets, facet_values) =
        (&Vec::from_iter(facets.collect::<Result<fonds_model::Set<_>, _>>()?), query.facet_values);
    let request = Request { condition, order, after: after.as_ref(), offset, limit: query.limit, facets, facet_values };
    let (Found { total, hits, facets: counted }, last) = match &query.within {
        Some(top) if order == Order::Hierarchy => beneath(engine, top, request).await?,
        _ => {
            // One work more shows whether there is another page. Past the deepest page, only a cursor can tell.
            let limit = (query.limit + 1).min(DEEPEST - offset);
            let mut found = engine.find(Request { limit, ..request }).await?;
            let has_more = found.hits.len() == limit && found.total > (offset + query.limit) as u64;
            found.hits.truncate(query.limit);
            let last = found.hits.last().filter(|_| has_more).map(|(position, _)| position.clone());
            (found, last)
        }
    };
    let names = facets.iter().filter_map(|&at| schema.facets().nth(at)).map(str::to_owned);
    let hits = hits.into_iter().map(|(_, hit)| hit).collect();
    Ok(Hits { total, hits, facets: names.zip(counted).collect(), next: last.map(|last| cursor(order, &last)) })
}

/// Gives a page in the finding aid's order, and the position of its last work if more follow. A position is a count and
/// an id. The count is used only if the work with that id has gone.
async fn beneath(engine: &dyn Engine, top: &str, request: Request<'_>) -> Result<(Found, Option<Position>)> {
    let mut found = engine.find(Request { order: Order::Title, after: None, offset: 0, limit: 0, ..request }).await?;
    if found.total == 0 {
        return Ok((found, None));
    }
    let branches = Condition::All(vec![Condition::tag(Tag::Ancestor, top), Condition::tag(Tag::HasChildren, "true")]);
    let (matching, branches) = futures::try_join!(engine.places(request.condition), engine.places(&branches))?;
    let ids = hierarchy::in_order(top, &matching, &branches);
    let resume = |Position([count, _], last): &Position| {
        ids.iter().position(|id| id == last).map_or((count - 1).max(0) as usize, |at| at + 1)
    };
    let start = request.after.map_or(request.offset, resume).min(ids.len());
    let end = (start + request.limit).min(ids.len());
    found.hits = engine.visible(&ids[start..end]).await?.into_iter().map(|hit| (Position::default(), hit)).collect();
    Ok((found, (start < end && end < ids.len()).then(|| Position([end as i64, 0], ids[end - 1].clone()))))
}

/// Searches a generation from stored format 1, whose cursor is only a count. It has no facets to give.
async fn in_format_1(engine: &dyn Engine, query: &Query, order: Order, offset: usize) -> Result<Hits> {
    condition::check_length(&query.words)?;
    let is_known = |(name, values): (&String, &Vec<String>)| Schema::default().has_filter(name) && values.len() == 1;
    let has_years = query.from.is_some() || query.to.is_some();
    if has_years
        || query.sort != Sort::Relevance
        || !query.filters.iter().all(is_known)
        || offset + query.limit > DEEPEST
    {
        let cause =
            "this index was made by an earlier release, and cannot filter, sort or page like that; run `fonds reindex`";
        bail!(InvalidQuery(cause.to_owned()));
    }
    let (total, hits) = engine.find_in_format_1(query, offset).await?;
    let end = offset + hits.len();
    let next =
        (!hits.is_empty() && (end as u64) < total).then(|| cursor(order, &Position([end as i64, 0], String::new())));
    Ok(Hits { total, hits, facets: Vec::new(), next })
}
