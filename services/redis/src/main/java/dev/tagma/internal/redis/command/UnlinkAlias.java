package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisCommandSpec;
import dev.tagma.internal.kv.redis.RedisVerb;
import java.util.ArrayList;
import java.util.List;

/**
 * The {@code UNLINK} command, which the gateway sends to the cluster as {@code DEL}. In Redis the
 * two differ only in when the memory is freed.
 */
final class UnlinkAlias {
  static final RedisCommandSpec SPEC =
      new RedisCommandSpec("unlink", -2, RedisCommandSpec.KeyPositions.ALL);

  private UnlinkAlias() {}

  static boolean isNamedBy(Bytes word) {
    return CommandWords.toKeyword(word).equals(SPEC.name());
  }

  static RedisCommand asDel(List<Bytes> words) {
    List<Bytes> renamed = new ArrayList<>(words);
    renamed.set(0, Bytes.utf8(RedisVerb.DEL.name()));
    return new RedisCommand(RedisVerb.DEL, renamed, Bytes.EMPTY);
  }
}
