package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.util.Set;
import java.util.TreeSet;

/** Gives a block that has been read to the servers which should have it. */
final class Mending extends Errand<Mending.Result> {
  /**
   * How it ended.
   *
   * @param mended the servers that have taken what they lacked
   * @param fenced those that have not, because an unfinished rewrite outranks it
   * @param failed the others that have not, or have kept the others waiting
   */
  record Result(Set<Integer> mended, Set<Integer> fenced, Set<Integer> failed) {}

  private final Set<Integer> keepers;
  private final Set<Integer> needy;
  private final WritingBack back;
  private final Set<Integer> laggards = new TreeSet<>();
  private boolean impatient;

  /** Makes one that sends pieces to a quorum of keepers, and the commit to all. */
  Mending(
      Exchange exchange,
      BlockId block,
      Candidate chosen,
      Set<Integer> keepers,
      Set<Integer> needy) {
    super(exchange, true);
    this.keepers = keepers;
    this.needy = needy;
    back = new WritingBack(this, block, chosen, this::advance);
  }

  @Override
  void begin() {
    advance();
  }

  @Override
  void onImpatience() {
    if (impatient) {
      conclude();
    } else {
      impatient = true;
      keepers.stream().filter(this::awaits).forEach(laggards::add);
      advance();
    }
  }

  private void advance() {
    if (!needy.stream().allMatch(this::isMended)) {
      back.advance(keepers);
      if (impatient || !awaitsAny()) {
        back.advance(shape.everyServer());
      }
      if (awaitsAny()) {
        return;
      }
    }
    conclude();
  }

  private boolean isMended(int server) {
    return back.committing.done().contains(server)
        && (!keepers.contains(server) || back.committing.grants().containsKey(server));
  }

  private void conclude() {
    Set<Integer> mended = new TreeSet<>();
    needy.forEach(server -> (isMended(server) ? mended : laggards).add(server));
    laggards.removeAll(mended);
    Set<Integer> fenced = new TreeSet<>(laggards);
    fenced.retainAll(back.committing.fenced());
    laggards.removeAll(fenced);
    finish(new Result(mended, fenced, laggards));
  }
}
