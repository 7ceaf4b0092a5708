package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.RedisVerb;
import java.util.List;
import java.util.stream.Stream;

/** Encodes requests to the key-value service, for tests that call the service directly. */
final class KvRequests {
  private KvRequests() {}

  /** Returns a Redis request with one command for each line. Single spaces separate the words. */
  static Bytes redis(String... lines) {
    return Bytes.of(new RedisRequest(Stream.of(lines).map(KvRequests::command).toList()).encode());
  }

  /** Returns the request for the page of a Redis command that begins at {@code from}. */
  static Bytes redisPage(String line, Bytes from) {
    return Bytes.of(new RedisRequest(List.of(command(line).resumedAt(from))).encode());
  }

  static Bytes steps(KvStep... steps) {
    return Bytes.of(new KvRequest.Steps(List.of(steps)).encode());
  }

  static Bytes scan(Bytes prefix, Bytes from, int limit) {
    return Bytes.of(new KvRequest.Scan(prefix, from, limit).encode());
  }

  private static RedisCommand command(String line) {
    List<Bytes> words = Stream.of(line.split(" ", -1)).map(Bytes::utf8).toList();
    return new RedisCommand(RedisVerb.named(words.get(0)).orElseThrow(), words, Bytes.EMPTY);
  }
}
