package dev.tagma.internal.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * A replica builds its tables as it opens, so every test of a cluster shows that they are complete.
 */
class HandlerTableTest {
  sealed interface Shape {}

  record Circle() implements Shape {}

  record Square() implements Shape {}

  @Test
  void aTableThatLacksAHandlerCannotBeBuilt() {
    assertThatThrownBy(HandlerTable.of(Shape.class).ignoring(Circle.class)::build)
        .hasMessage("Square has no handler");
  }

  @Test
  void aMessageCannotHaveTwoHandlers() {
    assertThatThrownBy(
            () -> HandlerTable.of(Shape.class).ignoring(Circle.class).ignoring(Circle.class))
        .hasMessage("Circle has two handlers");
  }

  @Test
  void aMessageGoesToItsHandlerAndAnIgnoredOneReleasesItsPermit() {
    List<String> events = new ArrayList<>();
    HandlerTable<Shape> table = HandlerTable.of(Shape.class)
        .ignoring(Circle.class)
        .on(Square.class, (from, square, permit) -> events.add("handled"))
        .build();

    table.dispatch(null, new Square(), () -> events.add("released by mistake"));
    table.dispatch(null, new Circle(), () -> events.add("released"));

    assertThat(events).containsExactly("handled", "released");
  }
}
