//! An operation as a route: how its request is read, and how its reply is sent and described.

use chargebook_app::admin::jobs::GetJobResult;
use chargebook_app::billing::line_pages::line_page;
use chargebook_app::billing::statement::{GetLines, Lines};
use chargebook_app::operation::{
    Endpoint, JobOperation, List, ListPage, Listing, Operation, UseCase,
};
use chargebook_base::error::{Error, Result};
use chargebook_render::job_result::JobResult;
use chargebook_render::print::{Format, Printable};
use chargebook_render::reply::WithWarnings;
use chargebook_report::LineRow;
use chargebook_store::Job;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::decode::decode;
use super::team_metrics;
use crate::admit::Call;
use crate::body::Received;
use crate::downloads::{self, Download};
use crate::reply::Reply;

/// A handler is given the path's and the query's parameters as one form, and the body.
type Handler = dyn Fn(&Call<'_>, &str, Received) -> Result<Reply> + Send + Sync;

pub struct Route {
    pub endpoint: Endpoint,
    pub status: u16,
    /// The name of the request's schema in the OpenAPI document.
    pub request_name: String,
    pub request_schema: fn(&mut SchemaGenerator) -> Schema,
    /// The reply's `content` in the OpenAPI document.
    pub reply_content: fn(&mut SchemaGenerator) -> Value,
    pub handler: Box<Handler>,
}

type Handle<O> = fn(&Call<'_>, O) -> Result<Reply>;

fn handler<O: Operation>(handle: Handle<O>) -> Box<Handler> {
    // The body's file is deleted when `received` is dropped, so `received` must outlive `handle`.
    Box::new(move |call, parameters, received| handle(call, decode(parameters, &received)?))
}

fn in_three_formats(json_schema: Schema) -> Value {
    let text = json!({ "schema": { "type": "string" } });
    json!({ "application/json": { "schema": json_schema }, "text/csv": text, "text/plain": text })
}

fn printed_content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    in_three_formats(schemas.subschema_for::<T>())
}

pub fn reply_with_warnings(call: &Call<'_>, result: impl Printable) -> Result<Reply> {
    Reply::printed(call.format, &WithWarnings { result, warnings: call.deadline.warnings() })
}

pub fn start_job<J: JobOperation>(call: &Call<'_>, request: J) -> Result<Reply> {
    let job = call.start_job(request)?;
    let tenant = utf8_percent_encode(call.app.tenant(), NON_ALPHANUMERIC);
    let location = Some(format!("/v1/tenants/{tenant}/jobs/{}", job.id));
    Ok(Reply { status: 202, location, ..Reply::printed(call.format, &job)? })
}

impl Route {
    fn new<O: Operation>(
        status: u16,
        reply_content: fn(&mut SchemaGenerator) -> Value,
        handle: Handle<O>,
    ) -> Self {
        Self {
            endpoint: O::ENDPOINT,
            status,
            request_name: O::schema_name().into_owned(),
            request_schema: O::json_schema,
            reply_content,
            handler: handler(handle),
        }
    }

    /// A route whose reply is JSON, CSV or a table, as the request's `Accept` asks.
    pub fn printed<U: UseCase<Reply: Printable + JsonSchema>>() -> Self {
        Self::new::<U>(200, printed_content::<U::Reply>, |call, request| {
            let reply = call.app.perform(request)?;
            match U::ENDPOINT.method() {
                "GET" => Reply::streamed(call.format, &reply),
                _ => Reply::printed(call.format, &reply),
            }
        })
    }

    /// A statement's lines: all of them, or with `limit` or `cursor` one page.
    pub fn lines() -> Self {
        let content = |schemas: &mut SchemaGenerator| {
            let whole = schemas.subschema_for::<Lines>();
            let page = schemas.subschema_for::<ListPage<LineRow>>();
            in_three_formats(schemars::json_schema!({ "anyOf": [whole, page] }))
        };
        Self::new::<GetLines>(200, content, |call, request| {
            if !request.asks_for_page() {
                return Reply::streamed(call.format, &call.app.perform(request)?);
            }
            let page = line_page(&call.app.viewer_for::<GetLines>()?, &request)?;
            Ok(Reply::text(Format::Json, serde_json::to_string(&page).map_err(Error::corrupt)?))
        })
    }

    /// Like `printed`, and the JSON also has every warning.
    pub fn with_warnings<U: UseCase<Reply: Printable + JsonSchema>>() -> Self {
        Self::new::<U>(200, printed_content::<WithWarnings<U::Reply>>, |call, request| {
            reply_with_warnings(call, call.app.perform(request)?)
        })
    }

    /// A route whose reply is given once, and never stored.
    pub fn secret<U: UseCase<Reply: Printable + JsonSchema>>() -> Self {
        Self::new::<U>(201, printed_content::<U::Reply>, |call, request| {
            let reply = Reply::printed(call.format, &call.app.perform(request)?)?;
            Ok(Reply { status: 201, is_secret: true, ..reply })
        })
    }

    pub fn list<L: Listing<Item: Serialize + JsonSchema>>() -> Self {
        let content = |schemas: &mut SchemaGenerator| {
            let page = schemas.subschema_for::<ListPage<L::Item>>();
            json!({ "application/json": { "schema": page } })
        };
        Self::new::<List<L>>(200, content, |call, request| {
            let page =
                serde_json::to_string(&call.app.perform(request)?).map_err(Error::corrupt)?;
            Ok(Reply::text(Format::Json, page))
        })
    }

    /// A route whose reply is the job that will do it.
    pub fn job<J: JobOperation>() -> Self {
        Self::new::<J>(202, printed_content::<Job>, start_job)
    }

    pub fn job_result() -> Self {
        let content = |_: &mut SchemaGenerator| {
            in_three_formats(schemars::json_schema!({ "type": "object" }))
        };
        Self::new::<GetJobResult>(200, content, |call, request| {
            let result = JobResult::unpack(&call.app.perform(request)?.0)?;
            Reply::of_job_result(call.format, &result)
        })
    }

    pub fn team_metrics() -> Self {
        let content =
            |_: &mut SchemaGenerator| json!({ "text/plain": { "schema": { "type": "string" } } });
        Self::new(200, content, team_metrics::reply)
    }

    pub fn download<D: Download>() -> Self {
        let content = |_: &mut SchemaGenerator| {
            downloads::MEDIA_TYPES
                .into_iter()
                .map(|media_type| (media_type.to_owned(), json!({})))
                .collect()
        };
        Self::new::<D>(200, content, |call, request| request.download(call))
    }

    /// For a route at which the server has something of its own to do.
    pub fn handled_by<O: Operation>(self, handle: Handle<O>) -> Self {
        Self { handler: handler(handle), ..self }
    }

    pub fn full_path(&self) -> String {
        format!("/v1/tenants/{{tenant}}{}", self.endpoint.path())
    }
}
