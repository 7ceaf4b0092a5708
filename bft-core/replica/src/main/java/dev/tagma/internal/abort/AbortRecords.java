package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.AbortCertificate;
import dev.tagma.internal.abort.AbortMessage.AbortRefusal;
import dev.tagma.internal.abort.AbortMessage.AbortVote;
import dev.tagma.internal.abort.AbortMessage.Stuck;
import dev.tagma.internal.crypto.Signature;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** An index, by slot, of the abort records in this replica's log. */
final class AbortRecords {
  /** What this replica has logged about one abort. */
  static final class AbortState {
    /**
     * Whether this replica has logged that it is stuck at the operation. This stays true after a
     * release.
     */
    boolean hasDeclaredStuck;

    /** This replica's vote without the admins' approval, if it has cast one. */
    @Nullable
    AbortVote vote;

    /** This replica's vote with the admins' approval, if it has cast one and not withdrawn it. */
    @Nullable
    AbortVote approvedVote;

    /** The largest set of refusal signatures that has been logged. */
    List<Signature> refusals = List.of();

    @Nullable
    AbortCertificate certificate;

    /**
     * Whether f+1 other executors have passed the operation. This replica then neither casts nor
     * keeps a vote with the admins' approval.
     */
    boolean isPassedByOthers;

    /** Whether f+1 refusals are on disk, which releases this replica from being stuck. */
    boolean isReleased;

    /** Whether the certificate is on disk, so that the abort takes effect. */
    boolean isAborted;

    /**
     * Returns whether this replica must wait before the operation, because it is stuck there or has
     * voted with the admins' approval, and the abort has not taken effect yet.
     */
    boolean blocksExecution() {
      return !isAborted && (approvedVote != null || (hasDeclaredStuck && !isReleased));
    }
  }

  private final int f;
  private final NavigableMap<Long, Map<Abort, AbortState>> slots = new TreeMap<>();

  AbortRecords(int f, List<AbortMessage> logged) {
    this.f = f;
    logged.forEach(this::add);
    logged.forEach(this::onDurable);
  }

  /**
   * Returns what has been logged about an abort. If nothing has, the result is a blank state that
   * is not added to the index.
   */
  AbortState stateOf(Abort abort) {
    return statesInSlot(abort.slot()).getOrDefault(abort, new AbortState());
  }

  /** Adds a record that is being logged, and may not be on disk yet. */
  void add(AbortMessage record) {
    AbortState state = slots
        .computeIfAbsent(record.abort().slot(), unused -> new LinkedHashMap<>())
        .computeIfAbsent(record.abort(), unused -> new AbortState());
    if (record instanceof Stuck) {
      state.hasDeclaredStuck = true;
    } else if (record instanceof AbortVote vote && vote.approval().isPresent()) {
      state.approvedVote = state.isPassedByOthers ? null : vote;
    } else if (record instanceof AbortVote vote) {
      state.vote = vote;
    } else if (record instanceof AbortRefusal refusal && refusal.hasPassed()) {
      state.isPassedByOthers = true;
      state.approvedVote = null;
    } else if (record instanceof AbortRefusal refusal
        && refusal.signatures().size() > state.refusals.size()) {
      state.refusals = refusal.signatures();
    } else if (record instanceof AbortCertificate certificate) {
      state.certificate = certificate;
    }
  }

  /**
   * Applies the effects that must wait until an added record is on disk: a release, or the abort
   * itself.
   */
  void onDurable(AbortMessage record) {
    AbortState state = stateOf(record.abort());
    state.isAborted |= record instanceof AbortCertificate;
    state.isReleased |=
        record instanceof AbortRefusal refusal && refusal.signatures().size() > f;
  }

  /** Returns the aborts in a slot whose state passes a test. */
  Set<Abort> abortsInSlot(long slot, Predicate<AbortState> test) {
    Map<Abort, AbortState> states = statesInSlot(slot);
    return states.isEmpty()
        ? Set.of()
        : states.keySet().stream()
            .filter(abort -> test.test(states.get(abort)))
            .collect(Collectors.toSet());
  }

  List<AbortCertificate> certificates(long slot) {
    return statesInSlot(slot).values().stream()
        .flatMap(state -> Stream.ofNullable(state.certificate))
        .toList();
  }

  /**
   * Returns the certificates that carry the admins' approval. Up to f executors may have had no
   * part in forming each.
   */
  List<AbortCertificate> approvedCertificates() {
    return slots.keySet().stream()
        .flatMap(slot -> certificates(slot).stream())
        .filter(certificate -> certificate.approval().isPresent())
        .toList();
  }

  void dropUpTo(long slot) {
    slots.headMap(slot, true).clear();
  }

  private Map<Abort, AbortState> statesInSlot(long slot) {
    return slots.getOrDefault(slot, Map.of());
  }
}
