//! The parts of the OpenAPI document that follow from a route's path, method and role.

mod schemas;

use casework_views::shapes::Fault;
pub(crate) use schemas::publish;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn, ParameterStyle, Paths};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{
    ComponentsBuilder, Content, InfoBuilder, OpenApi, OpenApiBuilder, Ref, RefOr, Required, ResponseBuilder,
};
use utoipa::{PartialSchema, ToSchema};

use crate::access::{OPERATOR_HEADER, Role};
use crate::gate::KEY_HEADER;
use crate::problem::{MEDIA_TYPE, ProblemBody};

const SCHEME: &str = "token";
/// These also take `format=csv`. The document leaves that out, so that each reply has one type, and shows the lists' `PATH.csv`.
const ALSO_CSV: [&str; 6] = [
    "/v1/cases",
    "/v1/cases/{id}/history",
    "/v1/reports/stages",
    "/v1/reports/tasks",
    "/v1/reports/slas",
    "/v1/reports/volume",
];
const CSV_PARAMETERS: [&str; 2] = ["format", "fields"];
const PROBLEMS: [(&str, &str); 2] = [
    (
        "4XX",
        "400 malformed, 401 no valid token, 403 not allowed, 404 not found, 409 wrong state or stale revision, 413 \
         over a limit, 422 understood but invalid, 423 locked",
    ),
    (
        "5XX",
        "503 the store or the database is unreachable, full or busy, so try again; 501 it needs --database or --files; 500 stored data \
         is damaged",
    ),
];

pub(crate) fn document() -> OpenApi {
    let info = InfoBuilder::new()
        .title("casework")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some("A 2xx reply to a change means that it is durable. Times are RFC 3339, in UTC."));
    let components = ComponentsBuilder::new()
        .schema_from::<ProblemBody>()
        .schema_from::<Fault>()
        .security_scheme(SCHEME, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    OpenApiBuilder::new().info(info).components(Some(components.build())).build()
}

/// Completes the description of a route, and returns the names of its query's parameters.
pub(crate) fn complete(paths: &mut Paths, role: Role) -> Vec<String> {
    let mut names = Vec::new();
    for (path, item) in &mut paths.paths {
        if let Some(post) = item.post.as_mut().filter(|_| role != Role::Worker) {
            let about = "A repeat with the same key within a day gets the first reply, and changes nothing.";
            add_parameter(post, KEY_HEADER, ParameterIn::Header, about);
        }
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.delete].into_iter().flatten() {
            describe(operation, path, role);
            let is_also_csv = ALSO_CSV.contains(&path.as_str());
            operation.parameters.get_or_insert_default().retain(|parameter| match parameter {
                RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => {
                    let (name, is_object) = (&parameter.name, parameter.style == Some(ParameterStyle::DeepObject));
                    names.push(if is_object { format!("{name}.NAME") } else { name.clone() });
                    !(is_also_csv && CSV_PARAMETERS.contains(&name.as_str()))
                }
                _ => true,
            });
        }
    }
    names
}

fn describe(operation: &mut Operation, path: &str, role: Role) {
    for variable in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
        add_parameter(operation, variable, ParameterIn::Path, &format!("Its {variable}."));
    }
    let about = "Who is asking. A token that is not a delegate may name only its own operator.";
    add_parameter(operation, OPERATOR_HEADER, ParameterIn::Header, about);
    operation.tags = path.split('/').nth(2).map(|resource| vec![resource.into()]);
    operation.security = Some(vec![SecurityRequirement::new(SCHEME, [role.name()])]);

    let replies = &mut operation.responses.responses;
    for reply in replies.values_mut() {
        if let RefOr::T(reply) = reply
            && reply.description.is_empty()
        {
            reply.description = "Success".into();
        }
    }
    for (statuses, meaning) in PROBLEMS {
        let content = Content::new(Some(Ref::from_schema_name(ProblemBody::name())));
        replies
            .insert(statuses.into(), ResponseBuilder::new().description(meaning).content(MEDIA_TYPE, content).into());
    }
}

fn add_parameter(operation: &mut Operation, name: &str, place: ParameterIn, about: &str) {
    let required = if place == ParameterIn::Path { Required::True } else { Required::False };
    let parameter = ParameterBuilder::new().name(name).parameter_in(place).required(required).description(Some(about));
    operation.parameters.get_or_insert_default().push(RefOr::T(parameter.schema(Some(String::schema())).build()));
}
