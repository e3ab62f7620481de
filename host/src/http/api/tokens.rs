//! Tokens.

use super::{Id, Nothing, Paging};
use crate::app::{Issued, NewToken};
use crate::auth::{Access, Token};
use crate::error::Result;
use crate::http::answer::{Page, Secret};
use crate::http::body::Json;
use crate::http::route::{Call, Route};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /tokens", Access::ADMIN, create_token, "Issue a token"),
        Route::new("GET /tokens", Access::ADMIN, list_tokens, "The tokens, the newest first"),
        Route::new("DELETE /tokens/{id}", Access::ADMIN, revoke_token, "Revoke a token"),
    ]
}

fn create_token(call: &Call<'_>, _: Nothing, Json(new): Json<NewToken>) -> Result<Secret<Issued>> {
    call.app.create_token(new).map(Secret)
}

fn list_tokens(call: &Call<'_>, paging: Paging, (): ()) -> Result<Page<Token>> {
    paging.page(u64::MAX, |before, limit| call.app.tokens(before, limit), |token| token.id)
}

fn revoke_token(call: &Call<'_>, Id { id }: Id, (): ()) -> Result<Token> {
    call.app.revoke_token(id)
}
