package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The history of the calls to one block, with a linearizability checker. The checker uses Wing and
 * Gong's search for a sequential order that explains the calls, and knows nothing about write
 * timestamps.
 */
final class RegisterHistory {
  private final Bytes initial;
  private final List<Call> calls = new ArrayList<>();
  private long time;

  /**
   * A read or a write, with the logical times at which it began and ended. A write that never ends
   * may take effect at any time after it began, or never.
   */
  final class Call {
    private final boolean writes;
    private final long began = time++;
    private long ended = Long.MAX_VALUE;
    private Bytes value;

    private Call(boolean writes, Bytes value) {
      this.writes = writes;
      this.value = value;
      calls.add(this);
    }

    void end(byte[] readOrWritten) {
      value = Bytes.of(readOrWritten);
      ended = time++;
    }

    private boolean hasEnded() {
      return ended != Long.MAX_VALUE;
    }

    @Override
    public String toString() {
      return (writes ? "write " : "read ") + Integer.toHexString(value.hashCode()) + " [" + began
          + ", " + (hasEnded() ? ended : "") + "]";
    }
  }

  /**
   * A point in the search: the calls that have been placed in the order so far, and the block's
   * value after them.
   */
  private record SearchState(BitSet placed, Bytes value) {}

  RegisterHistory(byte[] initial) {
    this.initial = Bytes.of(initial);
  }

  Call read() {
    return new Call(false, Bytes.EMPTY);
  }

  Call write(byte[] value) {
    return new Call(true, Bytes.of(value));
  }

  boolean isLinearizable() {
    return search(relevant(), new SearchState(new BitSet(), initial), new HashSet<>());
  }

  @Override
  public String toString() {
    return relevant().toString();
  }

  /**
   * Returns the calls that constrain the order: all that have ended, and the unfinished writes
   * whose values some read has returned.
   */
  private List<Call> relevant() {
    Set<Bytes> seen = calls.stream()
        .filter(call -> !call.writes)
        .map(call -> call.value)
        .collect(Collectors.toSet());
    return calls.stream()
        .filter(call -> call.hasEnded() || (call.writes && seen.contains(call.value)))
        .toList();
  }

  private static boolean search(List<Call> all, SearchState state, Set<SearchState> tried) {
    int[] left =
        IntStream.range(0, all.size()).filter(i -> !state.placed().get(i)).toArray();
    long firstEnd =
        IntStream.of(left).mapToLong(i -> all.get(i).ended).min().orElse(Long.MAX_VALUE);
    if (firstEnd == Long.MAX_VALUE) {
      return true;
    }
    for (int i : left) {
      Call call = all.get(i);
      if (call.began < firstEnd && (call.writes || call.value.equals(state.value()))) {
        SearchState next = new SearchState((BitSet) state.placed().clone(), call.value);
        next.placed().set(i);
        if (tried.add(next) && search(all, next, tried)) {
          return true;
        }
        // Placing a read that matches the current value is never a wrong choice. So if the search
        // has failed after it, no other choice can succeed.
        if (!call.writes) {
          return false;
        }
      }
    }
    return false;
  }
}
