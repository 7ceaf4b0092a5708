package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.Signature;
import dev.tagma.internal.kv.redis.Verb;
import dev.tagma.internal.kv.redis.Words;
import java.util.ArrayList;
import java.util.List;

/**
 * {@code UNLINK}, which the cluster gets as {@code DEL}. In Redis the two differ only in when
 * memory is freed.
 */
final class Unlink {
  static final Signature SIGNATURE = new Signature("unlink", -2, Signature.Keys.ALL);

  private Unlink() {}

  static boolean isNamedBy(Bytes word) {
    return Words.folded(word).equals(SIGNATURE.name());
  }

  static Command asDel(List<Bytes> words) {
    List<Bytes> renamed = new ArrayList<>(words);
    renamed.set(0, Bytes.utf8(Verb.DEL.name()));
    return new Command(Verb.DEL, renamed, Bytes.EMPTY);
  }
}
