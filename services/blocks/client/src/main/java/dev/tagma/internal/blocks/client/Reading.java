package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/**
 * Reads one block. If a quorum reports one stamp and m of them send good pieces, that takes one
 * round. Otherwise it asks everyone, and writes back what it is about to return, so that no later
 * read can return anything earlier.
 */
final class Reading extends Errand<Reading.Result> {
  /**
   * What a read found.
   *
   * @param answers each server's first
   */
  record Result(Candidate chosen, Map<Integer, Reply.Found> answers) {}

  private final BlockId block;
  private final Set<Integer> examined;
  private final Reports reports;
  private final Set<Integer> enlisted = new TreeSet<>();

  /** A server for each read that has no answer yet. */
  private final List<Integer> busy = new ArrayList<>();

  private final Map<Candidate, WritingBack> writeBacks = new LinkedHashMap<>();
  private final boolean isForRewrite;
  private boolean impatient;

  /** Makes one that also waits for the pieces of some servers, to learn whether they are sound. */
  Reading(Exchange exchange, BlockId block, Set<Integer> examined) {
    this(exchange, block, examined, false);
  }

  private Reading(Exchange exchange, BlockId block, Set<Integer> examined, boolean isForRewrite) {
    super(exchange, !examined.isEmpty());
    this.isForRewrite = isForRewrite;
    this.block = block;
    this.examined = examined;
    reports = new Reports(exchange);
  }

  /**
   * Returns one for when a read or a rewrite has failed. It waits for the latest stamp that an
   * examined server reports, since that server would refuse a rewrite of an older one. And f+1
   * grants of a write-back are enough: they prove the write, and fences can refuse its commit. Its
   * result may only be given to a {@link Rewriting}.
   */
  static Reading forRewrite(Exchange exchange, BlockId block, Set<Integer> examined) {
    return new Reading(exchange, block, examined, true);
  }

  @Override
  void begin() {
    examined.forEach(server -> enlist(server, true));
    favourites().forEach(server -> enlist(server, enlisted.size() < shape.m()));
  }

  @Override
  void onImpatience() {
    impatient = true;
    writeBacks.values().forEach(back -> back.committing.onImpatience());
    reports.moveOn();
    reports.recentEnough().forEach(candidate -> candidate.asked.clear());
    // The rewrite's own stamp can be read in place of the one that it has fenced off.
    if (writeBacks.values().stream().anyMatch(back -> !back.committing.fenced().isEmpty())) {
      shape.everyServer().stream()
          .filter(server -> !busy.contains(server))
          .toList()
          .forEach(server -> ask(server, new Request.Read(block, true, Optional.empty())));
    }
    advance();
  }

  private void advance() {
    boolean waits = !impatient && busy.stream().anyMatch(this::isConnected);
    if (waits && !reports.first().keySet().containsAll(examined)) {
      return;
    }
    List<Candidate> candidates = reports.recentEnough();
    writeBacks.keySet().retainAll(candidates);
    List.copyOf(writeBacks.keySet()).forEach(this::writeBack);
    for (Candidate candidate : candidates) {
      if (isSettled(candidate)) {
        finish(new Result(candidate, reports.first()));
        return;
      } else if (isForRewrite && !impatient) {
        break;
      }
    }
    if (waits && writeBacks.isEmpty()) {
      return;
    }
    // The others may yet make up a quorum of witnesses, which is cheaper than a write-back.
    boolean hasAskedAll = enlisted.size() == shape.servers();
    shape.everyServer().forEach(server -> enlist(server, true));
    // Each is asked about every candidate, or a liar's ever newer ones would keep it from the rest.
    List<Integer> idle =
        shape.everyServer().stream().filter(server -> !busy.contains(server)).toList();
    for (Candidate candidate : candidates) {
      if (!candidate.isDecoded()) {
        fetch(candidate, idle);
      } else if (hasAskedAll || busy.stream().noneMatch(this::isConnected)) {
        writeBack(candidate);
      }
    }
  }

  private boolean isSettled(Candidate candidate) {
    WritingBack begun = writeBacks.get(candidate);
    if (isForRewrite && begun != null && begun.committing.grants().size() > shape.f()) {
      return true;
    }
    // To break off a write-back would leave its pieces staged.
    return begun == null
        ? candidate.isDecoded() && candidate.witnesses.size() >= shape.quorum()
        : begun.committing.isOver();
  }

  private void writeBack(Candidate candidate) {
    WritingBack back = writeBacks.computeIfAbsent(
        candidate, unused -> new WritingBack(this, block, candidate, this::advance));
    List<Integer> favourites = favourites();
    back.advance(favourites);
    if (back.committing.needsGrants() && (impatient || back.isStuck(favourites))) {
      back.advance(shape.everyServer());
    }
  }

  private void fetch(Candidate candidate, List<Integer> servers) {
    for (int server : servers) {
      if (!candidate.assembly.has(server) && candidate.asked.add(server)) {
        ask(server, new Request.Read(block, true, Optional.of(candidate.stamp.digest())));
      }
    }
  }

  private void enlist(int server, boolean withPiece) {
    if (enlisted.add(server)) {
      ask(server, new Request.Read(block, withPiece, Optional.empty()));
    }
  }

  private void ask(int server, Request.Read read) {
    busy.add(server);
    ask(
        server,
        read,
        Reply.Found.class,
        found -> {
          busy.remove(Integer.valueOf(server));
          if (found.rebuilding()) {
            exchange.standing.wasLate(server);
          }
          reports.add(server, found);
          advance();
        },
        refusal -> {
          busy.remove(Integer.valueOf(server));
          advance();
        });
  }
}
