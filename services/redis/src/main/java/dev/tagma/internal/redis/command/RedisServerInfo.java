package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.GlobPattern;
import dev.tagma.internal.kv.redis.RedisCommandSpec;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.redis.resp.RespWriter;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The gateway's replies to the commands that ask about the server: {@code HELLO}, {@code INFO},
 * {@code CONFIG GET} and {@code COMMAND}. They are fixed values, which let stock clients treat the
 * gateway as a standalone Redis server.
 */
final class RedisServerInfo {
  /**
   * The Redis version whose replies the gateway imitates. Clients use the version to decide which
   * commands they may send.
   */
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
      "proto-max-bulk-len", Integer.toString(KvStep.MAX_VALUE_BYTES),
      "save", "",
      "timeout", "0"));

  private static final Map<String, RedisReply> COMMANDS = describeCommands();
  private static final RedisReply ALL_COMMANDS =
      new RedisReply.Array(List.copyOf(COMMANDS.values()));

  private RedisServerInfo() {}

  /** Returns the reply to {@code HELLO}, given the connection's RESP version and id. */
  static RedisReply hello(int protocol, long id) {
    return new RespWriter.MapReply(List.of(
        RedisReply.text("server"), RedisReply.text("redis"),
        RedisReply.text("version"), RedisReply.text(VERSION),
        RedisReply.text("proto"), new RedisReply.Int(protocol),
        RedisReply.text("id"), new RedisReply.Int(id),
        RedisReply.text("mode"), RedisReply.text("standalone"),
        RedisReply.text("role"), RedisReply.text("master"),
        RedisReply.text("modules"), new RedisReply.Array(List.of())));
  }

  static RedisReply info(List<Bytes> sections) {
    Set<String> asked = sections.stream().map(CommandWords::toKeyword).collect(Collectors.toSet());
    boolean all = asked.isEmpty() || !Collections.disjoint(asked, ALL_SECTIONS);
    return RedisReply.text(INFO.entrySet().stream()
        .filter(section -> all || asked.contains(section.getKey()))
        .map(Map.Entry::getValue)
        .collect(Collectors.joining("\r\n")));
  }

  static RedisReply config(List<Bytes> patterns) {
    Set<String> names = new TreeSet<>();
    for (Bytes pattern : patterns) {
      GlobPattern glob = new GlobPattern(Bytes.utf8(pattern.toUtf8().toLowerCase(Locale.ROOT)));
      CONFIG.keySet().stream()
          .filter(name -> glob.matches(Bytes.utf8(name), steps -> {}))
          .forEach(names::add);
    }
    return new RespWriter.MapReply(CONFIG.entrySet().stream()
        .filter(setting -> names.contains(setting.getKey()))
        .flatMap(setting ->
            Stream.of(RedisReply.text(setting.getKey()), RedisReply.text(setting.getValue())))
        .toList());
  }

  /**
   * Returns the {@code COMMAND INFO} description of each named command, or of all commands if none
   * is named.
   */
  static RedisReply commands(List<Bytes> names) {
    return names.isEmpty()
        ? ALL_COMMANDS
        : new RedisReply.Array(names.stream()
            .map(name -> COMMANDS.getOrDefault(CommandWords.toKeyword(name), RedisReply.NIL))
            .toList());
  }

  static RedisReply commandCount() {
    return new RedisReply.Int(COMMANDS.size());
  }

  private static Map<String, RedisReply> describeCommands() {
    Map<String, RedisReply> commands = new TreeMap<>();
    for (RedisVerb verb : RedisVerb.values()) {
      commands.put(verb.spec().name(), describe(verb.spec(), verb.writes() ? "write" : "readonly"));
    }
    commands.put(UnlinkAlias.SPEC.name(), describe(UnlinkAlias.SPEC, "write"));
    Stream.of(LocalVerb.values())
        .filter(verb -> !verb.isSubcommand())
        .forEach(verb -> commands.put(verb.spec().name(), describe(verb.spec(), "fast")));
    return commands;
  }

  /**
   * Returns one command's entry in the reply to {@code COMMAND}. Its last four fields are always
   * empty: ACL categories, tips, key specifications and subcommands.
   */
  private static RedisReply describe(RedisCommandSpec spec, String flag) {
    RedisReply none = new RedisReply.Array(List.of());
    return new RedisReply.Array(List.of(
        RedisReply.text(spec.name()),
        new RedisReply.Int(spec.arity()),
        new RedisReply.Array(List.of(new RedisReply.Status(flag))),
        new RedisReply.Int(spec.keys().first),
        new RedisReply.Int(spec.keys().last),
        new RedisReply.Int(spec.keys().step),
        none,
        none,
        none,
        none));
  }
}
