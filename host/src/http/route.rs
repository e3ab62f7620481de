//! A route is declared once. The router, the check of roles and the OpenAPI document all come from that.

use axum::http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::answer::{Answer, Reply};
use super::body::{Body, Received, Room, malformed};
use crate::app::App;
use crate::auth::{Access, Caller};
use crate::error::Result;
use crate::print::Format;
use crate::service::{Service, Watch};

/// A request that has been let in. Its handler runs off the async threads, and may block.
pub struct Call<'a> {
    pub app: App<'a>,
    pub caller: &'a Caller,
    pub service: &'a Service,
    pub watch: &'a Watch,
    pub format: Format,
}

type Handler = dyn Fn(&Call<'_>, &str, Received) -> Result<Reply> + Send + Sync;

pub struct Route {
    pub method: Method,
    /// From the tenant on.
    pub path: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    pub access: Access,
    pub room: Room,
    pub status: u16,
    /// Of the path and the query together.
    pub parameters: fn(&mut SchemaGenerator) -> Schema,
    pub body: fn(&mut SchemaGenerator) -> Option<Value>,
    pub answer: fn(&mut SchemaGenerator) -> Value,
    pub handler: Box<Handler>,
}

impl Route {
    /// `line` is a method and a path.
    pub fn new<P, B, A, H>(
        line: &'static str,
        access: Access,
        handler: H,
        summary: &'static str,
    ) -> Self
    where
        P: DeserializeOwned + JsonSchema,
        B: Body,
        A: Answer,
        H: Fn(&Call<'_>, P, B) -> Result<A> + Send + Sync + 'static,
    {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        Self {
            method: method.parse().unwrap_or_default(),
            path,
            name: std::any::type_name::<H>().rsplit("::").next().unwrap_or_default(),
            summary,
            access,
            room: B::ROOM,
            status: A::STATUS,
            parameters: P::json_schema,
            body: B::describe,
            answer: A::describe,
            handler: Box::new(move |call, parameters, received| {
                handler(call, read_form(parameters)?, B::read(received)?)?.reply(call)
            }),
        }
    }

    pub fn full_path(&self) -> String {
        format!("/v1/tenants/{{tenant}}{}", self.path)
    }
}

pub fn read_form<T: DeserializeOwned>(form: &str) -> Result<T> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(form.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(malformed)
}
