package dev.tagma.internal.compare.report;

import java.util.List;
import java.util.stream.Stream;

/** One load of the comparison, which all its contenders get in turns. */
public enum Row {
  WRITES("random writes, 800 outstanding"),
  READS("random reads, 800 outstanding"),
  YCSB("YCSB A"),
  CALLERS("writes of 200 callers that each wait"),
  ONE_CALLER("writes of one caller"),
  EMPTY("pipelined empty operations"),
  SESSIONS("a session cache"),
  QUEUE("a queue"),
  EMPTY_CALLERS("empty operations of 200 callers that each wait"),
  LARGE("random writes on twenty million keys");

  /** The rows that are measured unless others are chosen. */
  public static final List<Row> DEFAULT =
      Stream.of(values()).filter(row -> row != EMPTY_CALLERS && row != LARGE).toList();

  private final String title;

  Row(String title) {
    this.title = title;
  }

  public String title() {
    return title;
  }
}
