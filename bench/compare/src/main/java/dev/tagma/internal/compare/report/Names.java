package dev.tagma.internal.compare.report;

import java.util.List;

/** The names of the contenders and the processes, in the raw runs and in the tables. */
public final class Names {
  public static final String MINBFT = "minbft";
  public static final String ZYZZYVA = "zyzzyva";
  public static final List<String> PROTOCOLS = List.of(MINBFT, ZYZZYVA);

  public static final String UNREPLICATED = "none";
  public static final String ETCD = "etcd";
  public static final String REDIS = "Redis";
  public static final String BFT_SMART = "BFT-SMaRt";

  /** The process that makes the calls. */
  public static final String LOAD = "load";

  static final String REPLICA_PREFIX = "replica-";

  /** These follow a protocol's name, in a row that measures the protocol twice. */
  public static final String FEW_RECORDS = ", 100,000 records";

  public static final String MANY_RECORDS = ", a million records";
  public static final String EARLIER = ", earlier release";
  public static final String AT_FIRST = ", at first";
  public static final String LATER = ", after a million";

  private Names() {}
}
