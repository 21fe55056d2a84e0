use fastrand::Rng;

use super::*;

fn member(id: &str, topics: &[&str]) -> Subscriber {
    Subscriber {
        id: id.into(),
        topics: topics.iter().map(|&topic| topic.into()).collect(),
        ..Subscriber::default()
    }
}

fn counts(topics: &[(&str, i32)]) -> PartitionCounts {
    let topics = topics.iter();
    topics.map(|&(name, count)| (name.into(), count)).collect()
}

fn shown(assignments: &Assignments) -> Vec<String> {
    let line = |(id, share): (&MemberId, &Vec<TopicPartition>)| {
        let partitions = share.iter().map(|partition| format!(" {partition}"));
        format!("{id}:{}", partitions.collect::<String>())
    };
    assignments.iter().map(line).collect()
}

fn adopt(members: &mut [Subscriber], assignments: &Assignments) {
    for member in members {
        member.owned = assignments[&member.id].clone();
    }
}

#[test]
fn range_pairs_topics_and_round_robin_deals_them_out() {
    let members = [member("b", &["x", "y"]), member("a", &["x", "y"])];
    let topics = counts(&[("x", 3), ("y", 3), ("unread", 1)]);
    assert_eq!(
        shown(&range(&members, &topics)),
        ["a: x/0 x/1 y/0 y/1", "b: x/2 y/2"]
    );
    assert_eq!(
        shown(&round_robin(&members, &topics)),
        ["a: x/0 x/2 y/1", "b: x/1 y/0 y/2"]
    );
}

#[test]
fn a_cooperative_hand_over_takes_two_rounds() {
    let topics = counts(&[("x", 4)]);
    let mut members = [member("a", &["x"]), member("b", &["x"])];
    members[0].owned = (0..4).map(|it| TopicPartition::new("x", it)).collect();
    let first = cooperative_sticky(&members, &topics);
    assert_eq!(shown(&first), ["a: x/0 x/1", "b:"]);
    adopt(&mut members, &first);
    let second = cooperative_sticky(&members, &topics);
    assert_eq!(shown(&second), ["a: x/0 x/1", "b: x/2 x/3"]);
}

#[test]
fn a_claim_from_an_older_generation_loses() {
    let mut members = [member("a", &["x"]), member("b", &["x"])];
    for (member, generation) in members.iter_mut().zip([5, 4]) {
        member.owned = vec![TopicPartition::new("x", 0)];
        member.generation = Some(generation);
    }
    let assignments = uniform(&members, &counts(&[("x", 1)]));
    assert_eq!(shown(&assignments), ["a: x/0", "b:"]);
}

#[test]
fn a_newcomer_takes_its_share_and_nothing_else_moves() {
    let topics = counts(&[("x", 17), ("y", 6), ("z", 30)]);
    let mut members = Vec::new();
    for count in 1..=20 {
        members.push(member(&format!("m{count}"), &["x", "y", "z"]));
        let assignments = uniform(&members, &topics);
        for stayed in &members[..count - 1] {
            let share = &assignments[&stayed.id];
            assert!(share.iter().all(|it| stayed.owned.contains(it)));
        }
        assert_eq!(assignments[&members[count - 1].id].len(), 53 / count);
        adopt(&mut members, &assignments);
    }
}

#[test]
fn any_subscriptions_give_each_partition_one_reader_and_uniform_is_even_and_at_rest() {
    let names = ["w", "x", "y", "z", "missing"];
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let topics: PartitionCounts = (names[..4].iter())
            .map(|&name| (name.into(), random.i32(1..12)))
            .collect();
        let mut members: Vec<_> = (0..random.usize(1..7))
            .map(|id| {
                let reads: Vec<_> = names.into_iter().filter(|_| random.bool()).collect();
                member(&id.to_string(), &reads)
            })
            .collect();
        let wanted: Vec<_> = (topics.iter())
            .filter(|(topic, _)| members.iter().any(|it| it.topics.contains(*topic)))
            .flat_map(|(topic, &count)| (0..count).map(|it| TopicPartition::new(topic.clone(), it)))
            .collect();
        for assignor in [round_robin, range, uniform] {
            let assignments = assignor(&members, &topics);
            adopt(&mut members, &assignments);
            let mut given: Vec<_> = assignments.into_values().flatten().collect();
            given.sort();
            assert_eq!(given, wanted, "seed {seed}");
            let reads_own = |it: &Subscriber| it.owned.iter().all(|p| it.topics.contains(&p.topic));
            assert!(members.iter().all(reads_own), "seed {seed}");
        }
        let again = uniform(&members, &topics);
        for heavy in &members {
            assert_eq!(again[&heavy.id], heavy.owned, "seed {seed}");
            for light in (members.iter()).filter(|it| it.owned.len() + 1 < heavy.owned.len()) {
                let could_take = |it: &TopicPartition| light.topics.contains(&it.topic);
                assert!(!heavy.owned.iter().any(could_take), "seed {seed}");
            }
        }
    }
}
