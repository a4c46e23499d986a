//! A read-only site, rendered on the server. It is given only the public view of the catalogue.

mod charts;
mod graph;
mod guard;
mod links;
mod merging;
mod page;
mod problems;
mod search;
mod status;
mod trail;
mod tree;
mod work;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use fonds_catalogue::public::Public;

type Shared = axum::extract::State<Arc<Public>>;

/// With `loopback`, the site answers only to requests that name this machine.
pub fn router(site: Public, loopback: bool) -> Router {
    Router::new()
        .route("/", get(search::page))
        .route("/work", get(work::page))
        .route("/merging", get(merging::page))
        .route("/trail", get(trail::page))
        .route("/problems", get(problems::page))
        .route("/status", get(status::page))
        .route("/style.css", get(([(CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("style.css"))))
        .route("/icon.svg", get(([(CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))))
        .fallback(async || page::not_found("There is no such page."))
        .layer(axum::middleware::from_fn_with_state(loopback, guard::guard))
        .with_state(Arc::new(site))
}
