//! Checks the host that each request names, and adds security headers to each response.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Whether the request's `Host` is this machine. Without this check, another site's page could read this one by
/// pointing its own name at loopback.
fn names_loopback(request: &Request) -> bool {
    let given = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    given.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

pub async fn guard(State(loopback): State<bool>, request: Request, next: Next) -> Response {
    let mut response = if loopback && !names_loopback(&request) {
        (StatusCode::FORBIDDEN, "This site answers only to localhost and loopback addresses.\n").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        // What is suppressed must not live on in a cache.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
