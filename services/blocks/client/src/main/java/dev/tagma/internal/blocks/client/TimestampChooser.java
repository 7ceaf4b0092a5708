package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.coding.CodeParameters;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;

/**
 * The logic that chooses the number of a write's timestamp from the servers' prepare replies, of
 * which f may be false (Loft paper, sections 3.3.2 and 3.5). The <i>target</i> is the number that
 * the writer currently asks the servers to prepare.
 *
 * <p>A number is <i>safe</i> if, in the first replies of a quorum, it is above the commits and the
 * numbers reserved for rewrites, and also above the prepared numbers within the limit of
 * {@link #MAX_ABANDONED}. Every write that completed earlier is known to a correct server of that
 * quorum, so the new write is ordered after it. A Byzantine server can delay the choice only until
 * all correct servers have replied.
 *
 * <p>A number is <i>reachable</i> if it is at most one above a number that the timestamp proofs of
 * f+1 servers have reached. Only reachable numbers are requested, so a Byzantine server cannot make
 * the numbers skip.
 */
final class TimestampChooser {
  /**
   * How many numbers after the last commit a write skips at most, to get above writes that were
   * prepared and abandoned. An abandoned write with a higher timestamp could be committed later and
   * undo the new write. The limit is needed because other clients can prepare ever higher numbers.
   */
  static final int MAX_ABANDONED = 16;

  private final CodeParameters codeParams;
  private final Map<Integer, BlockReply.Prepared> firstReplies = new HashMap<>();
  private final Map<Integer, BlockReply.Prepared> latestReplies = new TreeMap<>();
  private long target;

  TimestampChooser(CodeParameters codeParams) {
    this.codeParams = codeParams;
  }

  /**
   * Records a server's reply. If the {@link #target()} is still too low to order this write after
   * the earlier ones, raises it to the lowest number that is high enough, provided that the
   * timestamp proofs let servers prepare that number.
   */
  void add(int server, BlockReply.Prepared prepared) {
    firstReplies.putIfAbsent(server, prepared);
    latestReplies.put(server, prepared);
    if (hasQuorum() && !isSafe() && lowestSafeNumber() <= highestReachableNumber()) {
      target = lowestSafeNumber();
    }
  }

  /**
   * Sets the {@link #target()} to the lowest number that orders this write after the earlier ones,
   * or to the highest number that the timestamp proofs let servers prepare if that is lower. The
   * target can fall, if a Byzantine server had led it to a number that the other servers will not
   * prepare. This must not be called once a commit has been sent.
   */
  void retarget() {
    if (hasQuorum()) {
      target = Math.min(lowestSafeNumber(), highestReachableNumber());
    }
  }

  /**
   * Returns the number to request, or 0 to let each server choose the number after its latest
   * commit.
   */
  long target() {
    return target;
  }

  boolean hasQuorum() {
    return firstReplies.size() >= codeParams.quorum();
  }

  boolean isSafe() {
    return hasQuorum() && target >= lowestSafeNumber();
  }

  /** Returns the prepare acks for the target number, by server. */
  Map<Integer, PrepareAck> acks() {
    Map<Integer, PrepareAck> acks = new TreeMap<>();
    latestReplies.forEach((server, prepared) -> {
      if (prepared.number() == target) {
        acks.put(server, prepared.ack());
      }
    });
    return acks;
  }

  /**
   * Returns whether a server has not replied yet, or has last prepared a number other than the
   * target.
   */
  boolean needsAsking(int server) {
    BlockReply.Prepared prepared = latestReplies.get(server);
    return prepared == null || (target > 0 && prepared.number() != target);
  }

  List<TimestampProof.ForServer> timestampProofsFor(int server) {
    return latestReplies.entrySet().stream()
        .map(by -> by.getValue().timestampProof().forServer(by.getKey(), server))
        .toList();
  }

  /**
   * Returns the lowest safe number, which can only fall as more servers reply. It is {@code 1 +
   * max(floor, min(highest, floor + MAX_ABANDONED))}, where {@code floor} and {@code highest} are
   * each the (m+f)-th smallest of those values in the first replies. For example, a floor of 5 and
   * a highest prepared number of 7 give 8.
   */
  private long lowestSafeNumber() {
    long floor = nthSmallest(firstReplies, codeParams.quorum(), BlockReply.Prepared::floor);
    long highest =
        nthSmallest(firstReplies, codeParams.quorum(), BlockReply.Prepared::previousHighest);
    return 1 + Math.max(floor, Math.min(highest, floor + MAX_ABANDONED));
  }

  /**
   * Returns one more than the (f+1)-th highest number in the servers' timestamp proofs. For
   * example, with f=1, proofs of 4, 6 and 900 give 7.
   */
  private long highestReachableNumber() {
    return 1
        + nthSmallest(
            latestReplies,
            latestReplies.size() - codeParams.f(),
            prepared -> prepared.timestampProof().number());
  }

  private static long nthSmallest(
      Map<Integer, BlockReply.Prepared> answers,
      int rank,
      ToLongFunction<BlockReply.Prepared> number) {
    return answers.values().stream().mapToLong(number).sorted().toArray()[rank - 1];
  }
}
