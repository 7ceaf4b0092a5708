package dev.tagma.internal.collect;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FairQueueTest {
  @Test
  void aFloodingSourceDelaysAnotherByOnlyOneItemEachTurn() {
    FairQueue<String, String> queue = new FairQueue<>();
    List.of("a1", "a2", "a3", "a4", "b1", "b2", "c1")
        .forEach(item -> queue.add(item.substring(0, 1), item));

    List<String> served =
        Stream.generate(queue::poll).takeWhile(Objects::nonNull).toList();

    assertThat(served).containsExactly("a1", "b1", "c1", "a2", "b2", "a3", "a4");
    assertThat(queue.isEmpty()).isTrue();
  }

  @Test
  void withCostsASourceOfSmallItemsGetsManyItemsEachTurn() {
    FairQueue<Character, String> queue = new FairQueue<>(String::length, 3);
    List.of("aaaa", "aaaaa", "b", "b", "b", "b").forEach(item -> queue.add(item.charAt(0), item));
    queue.addFirst('a', "aaa");

    assertThat(Stream.generate(queue::poll).takeWhile(Objects::nonNull))
        .containsExactly("aaa", "b", "b", "b", "aaaa", "b", "aaaaa");
  }
}
