"""The service's own tables. duetime's live beside them, so that one transaction covers both."""

import os
from datetime import date

from sqlalchemy import ForeignKey
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

DATABASE_URL = os.environ.get("DATABASE_URL", "sqlite+aiosqlite:///service.db")

engine = create_async_engine(DATABASE_URL)
Session = async_sessionmaker(engine, expire_on_commit=False)


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"

    name: Mapped[str] = mapped_column(primary_key=True)
    tz: Mapped[str]
    card: Mapped[str]
    on_trial: Mapped[bool] = mapped_column(default=True)


class Invoice(Base):
    """Nothing here is unique: that each is written once is duetime's doing."""

    __tablename__ = "invoices"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str] = mapped_column(ForeignKey("customers.name"))
    day: Mapped[date]
    receipt: Mapped[str]


class Report(Base):
    """It lands in the customer's inbox, and is likewise written once."""

    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str] = mapped_column(ForeignKey("customers.name"))
    local_time: Mapped[str]
    invoices: Mapped[int]
