package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.Voucher;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;

/**
 * Chooses a write's number from what servers say, of which f may say anything.
 *
 * <p>A number is safe once a quorum's first answers show nothing as high: any write that ended
 * earlier is known to a correct server of that quorum. A liar can hold that up only until all the
 * correct servers have answered. No number is asked for that is more than one beyond what f+1 vouch
 * for, so a liar cannot make numbers skip.
 */
final class Numbering {
  /**
   * A write also outranks those that were prepared and abandoned, lest one surface later and undo
   * it. Others can prepare without end, so it goes no further than this beyond the last commit.
   */
  static final int MAX_ABANDONED = 16;

  private final Shape shape;
  private final Map<Integer, Reply.Granted> first = new HashMap<>();
  private final Map<Integer, Reply.Granted> latest = new TreeMap<>();
  private long target;

  Numbering(Shape shape) {
    this.shape = shape;
  }

  /** Takes an answer, and aims at a safe number if it has none yet and one can be had at once. */
  void add(int server, Reply.Granted granted) {
    first.putIfAbsent(server, granted);
    latest.put(server, granted);
    if (hasQuorum() && !isSafe() && safe() <= reachable()) {
      target = safe();
    }
  }

  /**
   * Aims as near to a safe number as servers will now go. That may be lower than before, if a liar
   * had led it to one that the others do not grant. No commit may have been sent.
   */
  void aimAgain() {
    if (hasQuorum()) {
      target = Math.min(safe(), reachable());
    }
  }

  /** Returns the number to ask for, or 0 for none in particular. */
  long target() {
    return target;
  }

  boolean hasQuorum() {
    return first.size() >= shape.quorum();
  }

  boolean isSafe() {
    return hasQuorum() && target >= safe();
  }

  /** Returns the grants for the target, by their servers. */
  Map<Integer, Grant> grants() {
    Map<Integer, Grant> grants = new TreeMap<>();
    latest.forEach((server, granted) -> {
      if (granted.number() == target) {
        grants.put(server, granted.grant());
      }
    });
    return grants;
  }

  boolean needsAsking(int server) {
    Reply.Granted granted = latest.get(server);
    return granted == null || (target > 0 && granted.number() != target);
  }

  List<Voucher.Shown> vouchersFor(int server) {
    return latest.entrySet().stream()
        .map(by -> by.getValue().voucher().show(by.getKey(), server))
        .toList();
  }

  /** It only falls as more servers answer. */
  private long safe() {
    long committed = smallest(first, shape.quorum(), Reply.Granted::committed);
    long rival = smallest(first, shape.quorum(), Reply.Granted::rival);
    return 1 + Math.max(committed, Math.min(rival, committed + MAX_ABANDONED));
  }

  private long reachable() {
    return 1
        + smallest(
            latest, latest.size() - shape.f(), granted -> granted.voucher().number());
  }

  private static long smallest(
      Map<Integer, Reply.Granted> answers, int rank, ToLongFunction<Reply.Granted> number) {
    return answers.values().stream().mapToLong(number).sorted().toArray()[rank - 1];
  }
}
