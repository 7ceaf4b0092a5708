package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Finds the next blocks of a volume that may have been written. One that no server of a quorum has
 * heard of was not, since a write is prepared at a quorum.
 */
final class Surveying extends Errand<Surveying.Page> {
  /**
   * Some of a volume's blocks.
   *
   * @param end the index before which no other was written
   */
  record Page(NavigableSet<Long> indices, long end) {
    boolean omits(long index) {
      return index < end && !indices.contains(index);
    }
  }

  private final BlockId from;
  private final long end;
  private final boolean takesAll;
  private final List<Page> answers = new ArrayList<>();

  /** Makes one that, if it takes all, also finds the blocks which just one server has heard of. */
  Surveying(Exchange exchange, BlockId from, long end, boolean takesAll) {
    super(exchange, takesAll);
    this.from = from;
    this.end = end;
    this.takesAll = takesAll;
  }

  @Override
  void begin() {
    for (int server : shape.everyServer()) {
      ask(
          server,
          new Request.Survey(from),
          Reply.Surveyed.class,
          page -> add(server, page.indices()),
          refusal -> advance());
    }
  }

  @Override
  void onImpatience() {
    if (answers.size() < shape.quorum()) {
      return;
    }
    int omissions = takesAll ? answers.size() : shape.quorum();
    long covered =
        answers.stream().mapToLong(Page::end).sorted().toArray()[answers.size() - omissions];
    finish(new Page(
        answers.stream()
            .flatMap(page -> page.indices().headSet(covered).stream())
            .filter(index -> answers.stream().filter(page -> page.omits(index)).count() < omissions)
            .collect(Collectors.toCollection(TreeSet::new)),
        covered));
  }

  private void add(int server, List<Long> page) {
    NavigableSet<Long> listed = new TreeSet<>(page).tailSet(from.index(), true);
    if (listed.size() == page.size()) {
      answers.add(new Page(
          listed, listed.size() == Reply.Surveyed.PAGE ? Math.min(end, listed.last() + 1) : end));
    } else {
      exchange.blame(server, "listed blocks that it was not asked about");
    }
    advance();
  }

  /** If the answers differ, the rest may outvote a liar who lists every block there is. */
  private void advance() {
    if (!awaitsAny() || (!takesAll && Set.copyOf(answers).size() == 1)) {
      onImpatience();
    }
  }
}
