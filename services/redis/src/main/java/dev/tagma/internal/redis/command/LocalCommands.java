package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.redis.resp.RespWriter;
import java.util.List;
import java.util.Set;

/**
 * Runs the commands that the gateway answers without the cluster. The exceptions are {@code MULTI},
 * {@code EXEC}, {@code DISCARD} and {@code QUIT}, which {@link CommandRouter} handles.
 */
final class LocalCommands {
  private static final RedisReply PONG = new RedisReply.Status("PONG");

  private LocalCommands() {}

  static RedisReply run(LocalVerb verb, List<Bytes> words, ConnectionSettings settings) {
    List<Bytes> arguments = words.subList(verb.isSubcommand() ? 2 : 1, words.size());
    return switch (verb) {
      case PING -> ping(arguments);
      case ECHO -> new RedisReply.Bulk(arguments.get(0));
      case HELLO -> settings.hello(arguments);
      case AUTH -> settings.auth(arguments);
      case SELECT ->
        CommandWords.parseInteger(arguments.get(0)) == 0
            ? RedisReply.OK
            : RedisReply.error("DB index is out of range");
      case INFO -> RedisServerInfo.info(arguments);
      case CLIENT_ID -> new RedisReply.Int(settings.id());
      case CLIENT_GETNAME -> RedisReply.of(settings.name());
      case CLIENT_SETNAME -> settings.setName(arguments.get(0));
      case CLIENT_SETINFO -> setInfo(arguments.get(0));
      case CONFIG_GET -> RedisServerInfo.config(arguments);
      case COMMAND, COMMAND_INFO -> RedisServerInfo.commands(arguments);
      case COMMAND_COUNT -> RedisServerInfo.commandCount();
      case COMMAND_DOCS -> new RespWriter.MapReply(List.of());
      case MULTI, EXEC, DISCARD, QUIT, CLIENT, CONFIG ->
        throw new IllegalStateException(verb + " is not run by itself");
    };
  }

  private static RedisReply ping(List<Bytes> arguments) {
    return switch (arguments.size()) {
      case 0 -> PONG;
      case 1 -> new RedisReply.Bulk(arguments.get(0));
      default -> RedisReply.error(LocalVerb.PING.spec().wrongArityMessage());
    };
  }

  /**
   * Runs {@code CLIENT SETINFO}. The library's name or version is accepted but not stored, because
   * no command of the gateway ever shows it.
   */
  private static RedisReply setInfo(Bytes attribute) {
    return Set.of("lib-name", "lib-ver").contains(CommandWords.toKeyword(attribute))
        ? RedisReply.OK
        : RedisReply.error("Unrecognized option " + LocalVerb.quoted(attribute));
  }
}
