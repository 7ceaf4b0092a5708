package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.kv.redis.Glob;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Signature;
import dev.tagma.internal.kv.redis.Verb;
import dev.tagma.internal.kv.redis.Words;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What the gateway says of itself to clients that ask a Redis server. */
final class About {
  /** The Redis whose replies it gives. Clients choose their commands by this. */
  private static final String VERSION = "7.0.0";

  private static final Map<String, String> INFO = new TreeMap<>(Map.of(
      "server",
          "# Server\r\nredis_version:" + VERSION
              + "\r\nredis_mode:standalone\r\nserver_name:tagma\r\n",
      "persistence", "# Persistence\r\nloading:0\r\n",
      "replication", "# Replication\r\nrole:master\r\n",
      "cluster", "# Cluster\r\ncluster_enabled:0\r\n"));

  private static final Set<String> ALL_SECTIONS = Set.of("all", "default", "everything");

  private static final Map<String, String> CONFIG = new TreeMap<>(Map.of(
      "appendonly", "yes",
      "databases", "1",
      "maxmemory", "0",
      "maxmemory-policy", "noeviction",
      "proto-max-bulk-len", Integer.toString(Step.VALUE_BYTES),
      "save", "",
      "timeout", "0"));

  private static final Map<String, Reply> COMMANDS = describeCommands();
  private static final Reply ALL_COMMANDS = new Reply.Array(List.copyOf(COMMANDS.values()));

  private About() {}

  static Reply greeting(int protocol, long id) {
    return new Resp.Fields(List.of(
        Reply.text("server"), Reply.text("redis"),
        Reply.text("version"), Reply.text(VERSION),
        Reply.text("proto"), new Reply.Int(protocol),
        Reply.text("id"), new Reply.Int(id),
        Reply.text("mode"), Reply.text("standalone"),
        Reply.text("role"), Reply.text("master"),
        Reply.text("modules"), new Reply.Array(List.of())));
  }

  static Reply info(List<Bytes> sections) {
    Set<String> asked = sections.stream().map(Words::folded).collect(Collectors.toSet());
    boolean all = asked.isEmpty() || !Collections.disjoint(asked, ALL_SECTIONS);
    return Reply.text(INFO.entrySet().stream()
        .filter(section -> all || asked.contains(section.getKey()))
        .map(Map.Entry::getValue)
        .collect(Collectors.joining("\r\n")));
  }

  static Reply config(List<Bytes> patterns) {
    Set<String> names = new TreeSet<>();
    for (Bytes pattern : patterns) {
      Glob glob = new Glob(Bytes.utf8(pattern.toUtf8().toLowerCase(Locale.ROOT)));
      CONFIG.keySet().stream()
          .filter(name -> glob.matches(Bytes.utf8(name), steps -> {}))
          .forEach(names::add);
    }
    return new Resp.Fields(CONFIG.entrySet().stream()
        .filter(setting -> names.contains(setting.getKey()))
        .flatMap(setting -> Stream.of(Reply.text(setting.getKey()), Reply.text(setting.getValue())))
        .toList());
  }

  /** Describes the named commands, or else all. */
  static Reply commands(List<Bytes> names) {
    return names.isEmpty()
        ? ALL_COMMANDS
        : new Reply.Array(names.stream()
            .map(name -> COMMANDS.getOrDefault(Words.folded(name), Reply.NIL))
            .toList());
  }

  static Reply commandCount() {
    return new Reply.Int(COMMANDS.size());
  }

  private static Map<String, Reply> describeCommands() {
    Map<String, Reply> commands = new TreeMap<>();
    for (Verb verb : Verb.values()) {
      commands.put(
          verb.signature().name(),
          describe(verb.signature(), verb.writes() ? "write" : "readonly"));
    }
    commands.put(Unlink.SIGNATURE.name(), describe(Unlink.SIGNATURE, "write"));
    Stream.of(LocalVerb.values())
        .filter(verb -> !verb.isSubcommand())
        .forEach(verb -> commands.put(verb.signature().name(), describe(verb.signature(), "fast")));
    return commands;
  }

  /** The last four are ACL categories, tips, key specifications and subcommands. */
  private static Reply describe(Signature signature, String flag) {
    Reply none = new Reply.Array(List.of());
    return new Reply.Array(List.of(
        Reply.text(signature.name()),
        new Reply.Int(signature.arity()),
        new Reply.Array(List.of(new Reply.Status(flag))),
        new Reply.Int(signature.keys().first),
        new Reply.Int(signature.keys().last),
        new Reply.Int(signature.keys().step),
        none,
        none,
        none,
        none));
  }
}
