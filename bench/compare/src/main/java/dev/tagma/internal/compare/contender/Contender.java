package dev.tagma.internal.compare.contender;

/** A running system, with the load that it gets in one row. */
public record Contender(Servers servers, Load load) {}
