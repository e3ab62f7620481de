//! The OpenAPI document, from the routes and their types.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Details;
use super::route::Route;
use crate::auth::{Caller, Role};

fn parameters(route: &Route, schemas: &mut SchemaGenerator) -> Vec<Value> {
    let all = (route.parameters)(schemas).to_value();
    let text = json!({ "type": "string", "minLength": 1 });
    let mut parameters =
        vec![json!({ "name": "tenant", "in": "path", "required": true, "schema": text })];
    for (name, schema) in all["properties"].as_object().into_iter().flatten() {
        let (mut schema, in_path) = (schema.clone(), route.path.contains(&format!("{{{name}}}")));
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        // An optional parameter is left out, and is never null.
        if let Some(first) = schema.pointer_mut("/anyOf/0").map(Value::take) {
            schema = first;
        } else if let Some(first) = schema.pointer_mut("/type/0").map(Value::take) {
            schema["type"] = first;
        }
        let is_required =
            all["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let place = if in_path { "path" } else { "query" };
        let mut parameter = json!({ "name": name, "in": place, "required": is_required || in_path, "schema": schema });
        description.into_iter().for_each(|description| parameter["description"] = description);
        parameters.push(parameter);
    }
    parameters.extend((route.method != Method::GET).then(|| {
        json!({
            "name": "Idempotency-Key", "in": "header", "schema": text,
            "description": "For a week, the same request with the same key has no further effect.",
        })
    }));
    parameters
}

pub fn document(routes: &[Route]) -> Value {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let problem =
        json!({ "application/problem+json": { "schema": schemas.subschema_for::<Details>() } });
    let refusal = json!({ "description": "A refusal or a failure", "content": problem });
    let caller = json!({ "application/json": { "schema": schemas.subschema_for::<Caller>() } });
    let mut paths = json!({ "/v1/me": { "get": {
        "operationId": "me",
        "summary": "Who the token stands for, and their roles",
        "responses": { "200": { "description": "Done", "content": caller }, "default": refusal },
    } } });
    for route in routes {
        let mut responses = Map::from_iter([("default".to_owned(), refusal.clone())]);
        responses.insert(
            route.status.to_string(),
            json!({ "description": "Done", "content": (route.answer)(&mut schemas) }),
        );
        let mut operation = json!({
            "operationId": route.name,
            "summary": route.summary,
            "x-roles": route.access.roles.iter().chain([&Role::Admin]).collect::<Vec<_>>(),
            "x-limited-roles": route.access.limited,
            "parameters": parameters(route, &mut schemas),
            "responses": responses,
        });
        if let Some(content) = (route.body)(&mut schemas) {
            operation["requestBody"] = json!({ "required": true, "content": content });
        }
        paths[route.full_path()][route.method.as_str().to_lowercase()] = operation;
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
