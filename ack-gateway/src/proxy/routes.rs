//! Picks a request's route: by its path first, and then by its method.

use std::collections::BTreeMap;

use ack_axum::{Agent, Body, Code, Error, Refusal};
use http::header::ALLOW;
use http::{HeaderValue, Method, Request, Response};
use tower::ServiceExt;

use super::path::{Path, Pattern, Reading};
use super::settings::Route;
use super::stack::{self, Stack};
use super::{media_type, overrides};

/// The routes by path, the narrowest first.
pub(super) struct Routes(BTreeMap<Pattern, Resource>);

/// The routes of one path.
pub(super) struct Resource {
    /// The path as the file has it.
    pub(super) name: String,
    /// A route without methods takes all that the others leave.
    routes: Vec<(Vec<Method>, Stack)>,
}

impl Routes {
    pub(super) fn new(agent: &Agent, routes: &[Route]) -> Result<Self, Error> {
        let mut table = BTreeMap::new();
        for route in routes {
            let new = || Resource { name: route.path.clone(), routes: Vec::new() };
            let shares_path = routes.iter().filter(|r| r.pattern == route.pattern).count() > 1;
            let stack = stack::build(agent, route, shares_path)?;
            let resource = table.entry(route.pattern.clone()).or_insert_with(new);
            resource.routes.push((route.methods.clone(), stack));
        }
        Ok(Self(table))
    }

    pub(super) fn find(&self, path: &str) -> Result<&Resource, Refusal> {
        let path = Path::read(path)?;
        let first = |reading| self.0.iter().find(|(pattern, _)| pattern.matches(&path, reading));
        match (first(Reading::AsSent), first(Reading::Loose)) {
            (Some((exact, resource)), Some((loose, _))) if exact == loose => Ok(resource),
            (_, Some((_, Resource { name, .. }))) => {
                let detail = format!("the path could be taken for {name}; spell it that way");
                Err(Refusal::new(Code::Unreadable, detail))
            }
            _ => Err(Refusal::new(Code::NotFound, "nothing is served at this path")),
        }
    }
}

impl Resource {
    /// A method that the path does not have is refused. It never falls to a wider route, since the
    /// upstream may answer it with this path's handler.
    pub(super) async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let checked = overrides::check_head(request.headers(), request.uri());
        if let Err(refusal) = checked.and_then(|()| media_type::check_charset(request.headers())) {
            return refusal.into();
        }
        let Some(stack) = self.stack(request.method()) else { return self.wrong_method() };
        let Ok(response) = stack.clone().oneshot(request).await;
        response
    }

    fn stack(&self, method: &Method) -> Option<&Stack> {
        let listing = |method| self.routes.iter().find(|(methods, _)| methods.contains(method));
        let found = match *method {
            // The upstream's echo would show its key, and a tunnel would pass by every check.
            Method::TRACE | Method::CONNECT => return None,
            // Servers answer it by running the handler of GET.
            Method::HEAD => listing(&Method::GET),
            // And some of them take `get` for GET.
            _ if method.as_str().contains(char::is_lowercase) => return None,
            _ => listing(method),
        };
        let others = || self.routes.iter().find(|(methods, _)| methods.is_empty());
        found.or_else(others).map(|(_, stack)| stack)
    }

    fn wrong_method(&self) -> Response<Body> {
        let detail = format!("{} is not served with this method", self.name);
        let mut response = Response::from(Refusal::new(Code::MethodNotAllowed, detail));
        let listed = self.routes.iter().flat_map(|(methods, _)| methods).map(Method::as_str);
        if let Ok(listed) = HeaderValue::try_from(listed.collect::<Vec<_>>().join(", ")) {
            response.headers_mut().insert(ALLOW, listed);
        }
        response
    }
}
