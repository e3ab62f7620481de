//! The OpenAPI document, from the routes and their types.

use chargebook_app::access::Caller;
use chargebook_app::operation::{Body, Endpoint};
use chargebook_render::reply::ErrorDetails;
use chargebook_store::Role;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::route::Route;

const SCHEMAS_PATH: &str = "/components/schemas";

/// Whether a field of the request is in its JSON body, and not in its path or its query.
fn is_in_body(endpoint: &Endpoint, field: &str) -> bool {
    matches!(endpoint.body, Body::Json { .. }) && !endpoint.has_in_path(field)
}

fn parameter(endpoint: &Endpoint, request: &Value, name: &str) -> Value {
    let mut schema = request["properties"][name].clone();
    let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
    // An optional parameter is left out, and is never null.
    if let Some(first) = schema.pointer_mut("/anyOf/0").map(Value::take) {
        schema = first;
    } else if let Some(first) = schema.pointer_mut("/type/0").map(Value::take) {
        schema["type"] = first;
    }
    let is_required = request["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|required| required == name));
    let place = if endpoint.has_in_path(name) { "path" } else { "query" };
    let mut parameter =
        json!({ "name": name, "in": place, "required": is_required, "schema": schema });
    if let Some(description) = description {
        parameter["description"] = description;
    }
    parameter
}

fn parameters(endpoint: &Endpoint, request: &Value) -> Vec<Value> {
    let text = json!({ "type": "string", "minLength": 1 });
    let mut parameters =
        vec![json!({ "name": "tenant", "in": "path", "required": true, "schema": text })];
    let fields = request["properties"].as_object().into_iter().flat_map(Map::keys);
    for name in fields.filter(|name| !is_in_body(endpoint, name)) {
        parameters.push(parameter(endpoint, request, name));
    }
    if endpoint.method() != "GET" {
        parameters.push(json!({
            "name": "Idempotency-Key", "in": "header", "schema": text,
            "description": "For a week, the same request with the same key has no further effect.",
        }));
    }
    parameters
}

/// The request's schema, without the fields of its path.
fn body_schema(endpoint: &Endpoint, mut request: Value) -> Value {
    if let Some(properties) = request["properties"].as_object_mut() {
        properties.retain(|name, _| is_in_body(endpoint, name));
    }
    if let Some(required) = request["required"].as_array_mut() {
        required.retain(|name| is_in_body(endpoint, name.as_str().unwrap_or_default()));
    }
    if let Some(keys) = request.as_object_mut() {
        // The description is the request type's own comment, which is for this code's readers.
        keys.retain(|key, value| key != "description" && !value.is_null() && *value != json!([]));
    }
    request
}

fn operation(route: &Route, schemas: &mut SchemaGenerator, refusal: &Value) -> Value {
    let endpoint = &route.endpoint;
    let request = (route.request_schema)(schemas).to_value();
    let done = json!({ "description": "Done", "content": (route.reply_content)(schemas) });
    let mut operation = json!({
        "operationId": endpoint.id,
        "summary": endpoint.summary,
        "x-roles": endpoint.access.roles.iter().chain([&Role::Admin]).collect::<Vec<_>>(),
        "x-limited-roles": endpoint.access.limited,
        "parameters": parameters(endpoint, &request),
        "responses": { "default": refusal, route.status.to_string(): done },
    });
    let content = match endpoint.body {
        Body::None => return operation,
        Body::File { .. } => {
            json!({ "application/octet-stream": { "schema": { "type": "string", "format": "binary" } } })
        }
        Body::Json { .. } => {
            let name = &route.request_name;
            schemas.definitions_mut().insert(name.clone(), body_schema(endpoint, request));
            json!({ "application/json": { "schema": { "$ref": format!("#{SCHEMAS_PATH}/{name}") } } })
        }
    };
    operation["requestBody"] = json!({ "required": true, "content": content });
    operation
}

pub fn document(routes: &[Route]) -> Value {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = SCHEMAS_PATH.into())
        .into_generator();
    let problem = json!({ "application/problem+json": { "schema": schemas.subschema_for::<ErrorDetails>() } });
    let refusal = json!({ "description": "A refusal or a failure", "content": problem });
    let caller = json!({ "application/json": { "schema": schemas.subschema_for::<Caller>() } });
    let mut paths = json!({ "/v1/me": { "get": {
        "operationId": "me",
        "summary": "Who the token stands for, and their roles",
        "responses": { "200": { "description": "Done", "content": caller }, "default": refusal },
    } } });
    for route in routes {
        let method = route.endpoint.method().to_lowercase();
        paths[route.full_path()][method] = operation(route, &mut schemas, &refusal);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Chargebook", "version": "1" },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_document_is_as_published() {
        let document = serde_json::to_string_pretty(&super::document(&crate::api::routes::all()));
        insta::assert_snapshot!("openapi", document.unwrap());
    }
}
