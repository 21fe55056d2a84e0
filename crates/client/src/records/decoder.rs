//! Finds each record's schema, and keeps it. Loading may wait; decoding never does.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use lagtop_common::model::{OFFSETS_TOPIC, Record, TopicName, human::span};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use wildmatch::WildMatch;

use super::{
    framing::{Frame, Part, SchemaId},
    mirror_maker,
    reading::{Decoded, Outcome, Reading},
    registry::{self, NEEDS_FILE, Subject},
    schema::{Format, Schema},
};
use crate::cluster::{Registry, RegistryError};

/// For one schema with all its references.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// When the cache has this many, it starts afresh.
const MAX_SCHEMAS: usize = 1_000;
/// Binary values can look like framing, each with an id of its own. After so many failures in one go,
/// no more are asked for that subject for a while.
const MAX_FAILURES: usize = 20;
/// The parsers recurse, and a schema may be nested as deep as JSON can be.
const PARSER_STACK_BYTES: usize = 32 << 20;
const NO_REGISTRY: &str = "no schema registry is set; name one with --schema-registry";

/// One `[schemas.TOPIC]` table of `config.toml`.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SchemaFiles {
    pub key: Option<PathBuf>,
    pub value: Option<PathBuf>,
}

/// Cheap to clone. The default has no schemas, and still tells framing.
#[derive(Clone, Default)]
pub struct Decoder(Arc<Shared>);

#[derive(Default)]
struct Shared {
    registry: Option<Arc<dyn Registry>>,
    /// By topic name or glob.
    files: BTreeMap<String, SchemaFiles>,
    cache: Mutex<Cache>,
    /// Held while loading, so that each schema is asked for once.
    loading: tokio::sync::Mutex<()>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Registry(SchemaId, Subject),
    File(PathBuf),
}

impl Origin {
    fn of(topic: &TopicName, part: Part, frame: &Frame) -> Self {
        let subject = Subject {
            topic: topic.clone(),
            part,
            needs_proof: part == Part::Key && frame.may_be_number(),
        };
        Self::Registry(frame.id, subject)
    }

    fn needs_proof(&self) -> bool {
        matches!(self, Self::Registry(_, subject) if subject.needs_proof)
    }
}

#[derive(Default)]
struct Cache {
    schemas: HashMap<Origin, Result<Arc<Schema>, Setback>>,
    outage: Option<Setback>,
    /// Those that have had their share of failures.
    resting: HashMap<Subject, Setback>,
}

#[derive(Clone)]
struct Setback {
    why: Arc<str>,
    at: Instant,
}

impl Setback {
    fn now(why: String) -> Self {
        let (why, at) = (why.into(), Instant::now());
        Self { why, at }
    }

    fn is_recent(&self) -> bool {
        self.at.elapsed() < RETRY_AFTER
    }
}

impl Cache {
    /// A key of eight bytes needs no proof of an id that keys of other lengths have.
    fn get(&self, origin: &Origin) -> Option<&Result<Arc<Schema>, Setback>> {
        let proven = match origin {
            Origin::Registry(id, subject) if subject.needs_proof => {
                let subject = Subject {
                    needs_proof: false,
                    ..subject.clone()
                };
                self.schemas.get(&Origin::Registry(*id, subject))
            }
            _ => None,
        };
        proven
            .filter(|it| it.is_ok())
            .or_else(|| self.schemas.get(origin))
    }

    /// Why the registry was not asked.
    fn obstacle(&self, origin: &Origin) -> Option<&Setback> {
        let Origin::Registry(_, subject) = origin else {
            return None;
        };
        let setbacks = self.outage.iter().chain(self.resting.get(subject));
        setbacks.max_by_key(|it| it.at)
    }

    fn lacks(&self, origin: &Origin) -> bool {
        match self.get(origin) {
            Some(Ok(_)) => false,
            Some(Err(setback)) if setback.is_recent() => false,
            _ => !self.obstacle(origin).is_some_and(Setback::is_recent),
        }
    }
}

impl Decoder {
    /// Nothing is read or asked until a record needs it.
    pub fn new(registry: Option<Arc<dyn Registry>>, files: BTreeMap<String, SchemaFiles>) -> Self {
        Self(Arc::new(Shared {
            registry,
            files,
            ..Shared::default()
        }))
    }

    /// Gets the schemas that these records need. If the caller stops waiting, the work goes on for the next.
    pub async fn load(&self, topic: &TopicName, records: &[Record]) {
        let mut wanted: HashMap<Origin, usize> = HashMap::new();
        for part in Part::BOTH {
            let file = self.file(topic, part).cloned();
            wanted.extend(file.map(|file| (Origin::File(file), 0)));
            if self.0.registry.is_some() {
                let frames = records.iter().filter_map(|it| frame(topic, it, part));
                for frame in frames.filter(|it| it.id.is_confluent()) {
                    *wanted.entry(Origin::of(topic, part, &frame)).or_default() += 1;
                }
            }
        }
        let mut missing: Vec<_> = {
            let mut cache = self.0.cache.lock();
            if cache.schemas.len() >= MAX_SCHEMAS {
                cache.schemas.clear();
                cache.resting.clear();
            }
            wanted
                .keys()
                .filter(|it| cache.lacks(it))
                .cloned()
                .collect()
        };
        missing.sort_by_key(|origin| (origin.needs_proof(), Reverse(wanted[origin])));
        if !missing.is_empty() {
            let _ = tokio::spawn(self.0.clone().load(missing)).await;
        }
    }

    /// With the schemas at hand.
    pub fn decode(&self, topic: &TopicName, record: &Record) -> Decoded {
        let [key, value] = Part::BOTH.map(|part| self.read(topic, record, part));
        Decoded { key, value }
    }

    fn read(&self, topic: &TopicName, record: &Record, part: Part) -> Option<Reading> {
        let bytes = part.of(record).filter(|_| is_decodable(topic, record))?;
        if let Some(reading) = mirror_maker::read(topic, record, part) {
            return Some(reading);
        }
        let frame = frame(topic, record, part);
        let with = |origin, frame: Option<Frame>| match self.schema(&origin) {
            Ok(schema) => schema.decode(bytes, frame),
            Err(outcome) => Reading {
                id: frame.map(|frame| frame.id),
                schema: None,
                has_fixed_types: false,
                outcome,
            },
        };
        let registered = frame.map(|frame| with(Origin::of(topic, part, &frame), Some(frame)));
        let file = self.file(topic, part).cloned().map(Origin::File);
        match (registered, file) {
            (Some(reading), _) if reading.is_sound() => Some(reading),
            (Some(reading), Some(file)) => {
                // Bare Avro can start as framing does, so both are tried.
                let framed = match reading.schema {
                    Some(_) => reading,
                    None => with(file.clone(), frame),
                };
                let bare = (!framed.is_sound()).then(|| with(file, None));
                bare.filter(Reading::is_sound).or(Some(framed))
            }
            (None, Some(file)) => Some(with(file, None)),
            (reading, None) => reading.filter(|it| !is_coincidence(it, frame, part)),
        }
    }

    fn schema(&self, origin: &Origin) -> Result<Arc<Schema>, Outcome> {
        let cache = self.0.cache.lock();
        match (cache.get(origin), origin) {
            (Some(Ok(schema)), _) => Ok(schema.clone()),
            (Some(Err(setback)), _) => Err(Outcome::Unread(setback.why.clone())),
            (None, Origin::Registry(id, _)) if !id.is_confluent() => {
                Err(Outcome::Unread(NEEDS_FILE.into()))
            }
            (None, Origin::Registry(..)) if self.0.registry.is_none() => {
                Err(Outcome::Unread(NO_REGISTRY.into()))
            }
            (None, _) => Err(match cache.obstacle(origin) {
                Some(setback) => Outcome::Unread(setback.why.clone()),
                None => Outcome::Pending,
            }),
        }
    }

    fn file(&self, topic: &TopicName, part: Part) -> Option<&PathBuf> {
        let files = self.0.files.get(topic.as_str()).or_else(|| {
            let mut globs = self
                .0
                .files
                .iter()
                .filter(|(glob, _)| glob.contains(['*', '?']));
            Some(
                globs
                    .find(|(glob, _)| WildMatch::new(glob).matches(topic))?
                    .1,
            )
        })?;
        match part {
            Part::Key => files.key.as_ref(),
            Part::Value => files.value.as_ref(),
        }
    }
}

impl Shared {
    async fn load(self: Arc<Self>, origins: Vec<Origin>) {
        let _alone = self.loading.lock().await;
        let mut failures: HashMap<Subject, usize> = HashMap::new();
        for origin in origins {
            if !self.cache.lock().lacks(&origin) {
                continue;
            }
            let loaded = match (origin.clone(), &self.registry) {
                (Origin::File(path), _) => parse(move || Schema::open(&path)).await,
                (Origin::Registry(id, subject), Some(registry)) => {
                    fetch(&**registry, id, &subject).await
                }
                (Origin::Registry(..), None) => continue,
            };
            let mut cache = self.cache.lock();
            let loaded = match loaded {
                Ok(schema) => Ok(Arc::new(schema)),
                Err(RegistryError::Schema(why)) => Err(Setback::now(why)),
                Err(RegistryError::Outage(why)) => {
                    cache.outage = Some(Setback::now(why));
                    continue;
                }
            };
            cache.outage.take_if(|outage| !outage.is_recent());
            cache.resting.retain(|_, rest| rest.is_recent());
            if let (Origin::Registry(_, subject), Err(_)) = (&origin, &loaded) {
                let count = failures.entry(subject.clone()).or_default();
                *count += 1;
                if *count == MAX_FAILURES {
                    let why = format!(
                        "the registry lacks {MAX_FAILURES} of these records' schemas, and is not asked for more for now"
                    );
                    cache.resting.insert(subject.clone(), Setback::now(why));
                }
            }
            cache.schemas.insert(origin, loaded);
        }
    }
}

async fn fetch(
    registry: &dyn Registry,
    id: SchemaId,
    subject: &Subject,
) -> Result<Schema, RegistryError> {
    let fetched = timeout(FETCH_TIMEOUT, registry::fetch(registry, id, subject)).await;
    let (main, references) = fetched.map_err(|_| {
        let limit = span(FETCH_TIMEOUT);
        RegistryError::Outage(format!("the schema registry did not answer within {limit}"))
    })??;
    let format = main.schema_type.unwrap_or(Format::Avro);
    parse(move || {
        let parsed = Schema::parse(format, main.schema, references);
        parsed.map_err(|why| format!("cannot use {id}: {why:.300}"))
    })
    .await
}

async fn parse(
    work: impl FnOnce() -> Result<Schema, String> + Send + 'static,
) -> Result<Schema, RegistryError> {
    let (sender, parsed) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
    // A thread that cannot start, or that dies, drops the sender.
    let _ = thread.spawn(move || drop(sender.send(work())));
    let parsed = (parsed.await).unwrap_or_else(|_| Err("its schema could not be parsed".into()));
    parsed.map_err(RegistryError::Schema)
}

/// Markers and Kafka's own records start with a version, which looks like framing.
pub(super) fn is_decodable(topic: &TopicName, record: &Record) -> bool {
    !record.kind.is_marker() && ![OFFSETS_TOPIC, "__transaction_state"].contains(&topic.as_str())
}

fn frame<'a>(topic: &TopicName, record: &'a Record, part: Part) -> Option<Frame<'a>> {
    let frame = Frame::of(record, part).filter(|_| is_decodable(topic, record));
    frame.filter(|_| mirror_maker::read(topic, record, part).is_none())
}

/// For framing that did not lead to a sound value. A key of eight bytes is then taken for a plain number, and
/// a leading 1 for chance unless the registry knows the GUID.
fn is_coincidence(reading: &Reading, frame: Option<Frame>, part: Part) -> bool {
    frame.is_some_and(|frame| match frame.id {
        _ if frame.is_in_header => false,
        SchemaId::Number(_) => part == Part::Key && frame.may_be_number(),
        SchemaId::Guid(_) => reading.schema.is_none() && reading.outcome != Outcome::Pending,
        SchemaId::Glue(_) | SchemaId::Apicurio(_) => false,
    })
}
