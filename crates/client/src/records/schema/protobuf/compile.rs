//! Compiles `.proto` texts and descriptors, without what reading does not need.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use prost_reflect::{
    DescriptorPool, FileDescriptor,
    prost::Message as _,
    prost_types::{
        DescriptorProto, EnumDescriptorProto, EnumOptions, FileDescriptorProto, FileDescriptorSet,
        MessageOptions,
    },
};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

/// Files that serializers import without registering them. Each starts at a line `//// NAME`.
const UNREGISTERED: &str = include_str!("unregistered.txt");
const EDITIONS: &str =
    "it is written in a Protobuf edition, and lagtop reads only proto2 and proto3";

/// `find` gives the text of a file by its name.
pub fn texts(
    name: &str,
    find: impl Fn(&str) -> Option<Result<String, String>> + 'static,
) -> Result<Option<FileDescriptor>, String> {
    let unregistered = |name: &str| {
        let mut files = UNREGISTERED.split("//// ");
        Some(Ok(files
            .find_map(|file| file.strip_prefix(name))?
            .to_owned()))
    };
    let mut resolver = ChainFileResolver::new();
    resolver.add(GoogleFileResolver::new());
    resolver.add(Texts(find));
    resolver.add(Texts(unregistered));
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    compiler
        .open_file(name)
        .map_err(|error| match error.to_string() {
            sentence if sentence == EDITIONS || error.file().is_none() => sentence,
            // Only this form of the error has the file and the line.
            _ => format!("{error:?}"),
        })?;
    Ok(compiler.descriptor_pool().get_file_by_name(name))
}

/// The last file of the set.
pub fn descriptors(set: &[u8]) -> Result<Option<FileDescriptor>, String> {
    let advised = |why: String| {
        format!(
            "{why}; give a .avsc, .proto or .json file, or what `protoc --include_imports -o` writes"
        )
    };
    let mut set = FileDescriptorSet::decode(set).map_err(|error| advised(error.to_string()))?;
    set.file.iter_mut().try_for_each(reduce)?;
    let pool = DescriptorPool::from_file_descriptor_set(set);
    Ok(pool
        .map_err(|error| advised(error.to_string()))?
        .files()
        .last())
}

/// A registry holds a file as source, or as a descriptor in base64.
pub fn as_descriptor(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}

struct Texts<F>(F);

impl<F: Fn(&str) -> Option<Result<String, String>>> FileResolver for Texts<F> {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let text = self.0(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        let text = text.map_err(protox::Error::new)?;
        let names_edition = |line: &str| {
            let rest = line.trim_start().strip_prefix("edition");
            rest.is_some_and(|rest| rest.trim_start().starts_with('='))
        };
        let mut file: FileDescriptorProto = match as_descriptor(&text) {
            Some(bytes) => FileDescriptorProto::decode(&*bytes).map_err(protox::Error::new)?,
            None => match File::from_source(name, &text) {
                Err(_) if text.lines().any(names_edition) => Err(protox::Error::new(EDITIONS))?,
                parsed => parsed?.into(),
            },
        };
        file.name = Some(name.to_owned());
        reduce(&mut file).map_err(protox::Error::new)?;
        Ok(file.into())
    }
}

/// Drops options and services. Connect and Debezium use `(confluent.field_meta)` without importing it.
fn reduce(file: &mut FileDescriptorProto) -> Result<(), &'static str> {
    file.syntax.take_if(|syntax| syntax.is_empty());
    // The library panics at any other.
    if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
        return Err(EDITIONS);
    }
    file.options = None;
    file.service.clear();
    file.extension.iter_mut().for_each(|it| it.options = None);
    file.enum_type.iter_mut().for_each(reduce_enum);
    file.message_type.iter_mut().for_each(reduce_message);
    Ok(())
}

fn reduce_message(message: &mut DescriptorProto) {
    message.options = message.options.take().map(|options| MessageOptions {
        map_entry: options.map_entry,
        ..MessageOptions::default()
    });
    let fields = message.field.iter_mut().chain(&mut message.extension);
    fields.for_each(|it| it.options = None);
    message
        .oneof_decl
        .iter_mut()
        .for_each(|it| it.options = None);
    message
        .extension_range
        .iter_mut()
        .for_each(|it| it.options = None);
    message.enum_type.iter_mut().for_each(reduce_enum);
    message.nested_type.iter_mut().for_each(reduce_message);
}

fn reduce_enum(symbols: &mut EnumDescriptorProto) {
    symbols.options = Some(EnumOptions {
        allow_alias: Some(true),
        ..EnumOptions::default()
    });
    symbols.value.iter_mut().for_each(|it| it.options = None);
}
