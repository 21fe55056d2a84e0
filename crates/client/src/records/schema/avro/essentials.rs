//! Reduces Avro schemas to what reading needs. Registries hold much that the library would refuse: names with
//! dashes or accents, defaults of the wrong type, a null `doc`, a type that two references both define.

use std::{collections::HashMap, sync::Once};

use apache_avro::{
    AvroResult, Schema,
    validator::{
        EnumSymbolNameValidator, RecordFieldNameValidator, set_enum_symbol_name_validator,
        set_record_field_name_validator,
    },
};
use serde_json::{Map, Value, json};

use crate::records::schema::lenient::{quote_non_finite, without_comments};

const PRIMITIVES: [&str; 8] = [
    "null", "boolean", "int", "long", "float", "double", "bytes", "string",
];
const KEPT: [&str; 6] = [
    "type",
    "logicalType",
    "precision",
    "scale",
    "size",
    "symbols",
];

pub struct Essentials {
    /// A record with one field for each text.
    pub all: Schema,
    /// The full name of the last text's type, if it has one.
    pub name: Option<String>,
    /// The last text's type is `bytes`, whatever its logical type.
    pub is_bytes: bool,
}

/// Each of `texts` comes after those that it refers to.
pub fn parse<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Essentials, String> {
    static ALLOW_ANY_NAME: Once = Once::new();
    ALLOW_ANY_NAME.call_once(|| {
        // These fail only if a schema was parsed before, and all are parsed here.
        let _ = set_record_field_name_validator(Box::new(AnyName));
        let _ = set_enum_symbol_name_validator(Box::new(AnyName));
    });
    let (mut names, mut fields) = (Names::default(), Vec::new());
    for text in texts {
        let schema = serde_json::from_str(text)
            .or_else(|_| serde_json::from_str(&quote_non_finite(&without_comments(text))))
            .map_err(|error| error.to_string())?;
        let schema = names.reduce(&schema, "")?;
        fields.push(json!({"name": format!("text{}", fields.len()), "type": schema}));
    }
    let root = fields.last().map_or(&Value::Null, |field| &field["type"]);
    let alias = root.as_str().or(root["name"].as_str());
    let named = names.0.iter().find(|(_, it)| Some(it.as_str()) == alias);
    let name = named.map(|(name, _)| name.clone());
    let is_bytes = root == "bytes" || root["type"] == "bytes";
    let all = Schema::parse(json!({"type": "record", "name": "All", "fields": fields}));
    Ok(Essentials {
        all: all.map_err(|error| error.to_string())?,
        name,
        is_bytes,
    })
}

/// For each full name so far, a plain alias that the library takes.
#[derive(Default)]
struct Names(HashMap<String, String>);

impl Names {
    fn reduce(&mut self, schema: &Value, namespace: &str) -> Result<Value, String> {
        match schema {
            Value::String(name) if PRIMITIVES.contains(&name.as_str()) => Ok(schema.clone()),
            Value::String(name) => {
                let alias = self.0.get(&full_name(name, namespace));
                let alias = alias.or_else(|| self.0.get(name));
                let undefined = || format!("it names the type {name:.80}, and does not define it");
                Ok(alias.ok_or_else(undefined)?.as_str().into())
            }
            Value::Array(branches) => {
                let branches = branches.iter().map(|it| self.reduce(it, namespace));
                branches.collect()
            }
            Value::Object(_) => self.reduce_object(schema, namespace),
            _ => Err("a type is missing, or is neither a name, a list nor an object".into()),
        }
    }

    fn reduce_object(&mut self, schema: &Value, namespace: &str) -> Result<Value, String> {
        let member = |key: &&str| Some((key.to_string(), schema.get(key)?.clone()));
        let mut kept = Value::Object(Map::from_iter(KEPT.iter().filter_map(member)));
        match schema["type"].as_str().unwrap_or_default() {
            "array" => kept["items"] = self.reduce(&schema["items"], namespace)?,
            "map" => kept["values"] = self.reduce(&schema["values"], namespace)?,
            kind @ ("record" | "error" | "enum" | "fixed") => {
                let name = schema["name"].as_str().ok_or("a type has no name")?;
                let name = full_name(name, schema["namespace"].as_str().unwrap_or(namespace));
                if let Some(alias) = self.0.get(&name) {
                    return Ok(alias.as_str().into());
                }
                let alias = format!("Type{}", self.0.len());
                kept["name"] = alias.as_str().into();
                self.0.insert(name.clone(), alias);
                if matches!(kind, "record" | "error") {
                    let namespace = name.rsplit_once('.').map_or("", |(before, _)| before);
                    kept["type"] = "record".into();
                    kept["fields"] = self.reduce_fields(&schema["fields"], namespace)?;
                }
            }
            kind if PRIMITIVES.contains(&kind) => {}
            _ => return self.reduce(&schema["type"], namespace),
        }
        Ok(kept)
    }

    fn reduce_fields(&mut self, fields: &Value, namespace: &str) -> Result<Value, String> {
        let fields = fields.as_array().ok_or("a record has no list of fields")?;
        let reduced = fields.iter().map(|field| {
            Ok(json!({"name": field["name"], "type": self.reduce(&field["type"], namespace)?}))
        });
        reduced.collect()
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}
